# When a node leaves or returns, balanced stays optimal and moves few buckets.
# The fewest that could move are worked out here, by a minimum-cost flow.
# SCHEDULER_STABILITY_SEEDS asks for a longer run.

use strict;
use warnings;

use List::Util qw(max sum0);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $seeds = $ENV{SCHEDULER_STABILITY_SEEDS} // 4;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->start;
$node->safe_psql('postgres', 'CREATE EXTENSION scheduler');

sub rows
{
	my ($sql) = @_;
	return map { [ split /\|/ ] } split /\n/,
	  $node->safe_psql('postgres',
		"SET search_path = scheduler; SET jit = off; $sql");
}

# Makes relation t, and returns each bucket's nodes.
sub lay_out
{
	my ($nodes, $buckets, $replicas, $layout) = @_;
	my $anywhere = $layout eq 'external' ? 'true' : 'false';
	my $external = $layout =~ /external/ ? 'true' : 'false';
	$replicas = 'NULL' if $layout eq 'external';
	my $scatter = $layout !~ /random/ ? q{} : qq{
		DELETE FROM replicas;
		INSERT INTO replicas SELECT relation_id, shard_id, n FROM shards, LATERAL (
			SELECT n FROM generate_series(0, $nodes - 1) n
			ORDER BY md5(bucket || ' ' || n) LIMIT $replicas) drawn;};

	return map { [ split /,/, $_->[0] ] } rows(
		qq{SET client_min_messages = warning;
		TRUNCATE nodes, relations CASCADE;
		INSERT INTO nodes (node_id, name) SELECT i, i FROM generate_series(0, $nodes - 1) i;
		SELECT FROM add_relation('t', $buckets, $replicas, external => $external);
		$scatter
		ANALYZE shards, replicas, nodes;
		SELECT string_agg(coalesce(r.node_id, n.node_id)::text, ',')
		FROM shards LEFT JOIN replicas r USING (shard_id) LEFT JOIN nodes n ON $anywhere
		GROUP BY bucket ORDER BY bucket});
}

# Each bucket's node, for each list of excluded nodes.
sub assignments
{
	my (@calls) = @_;
	return map { [ split /,/, $_->[0] ] } rows(
		join ';',
		map {
			my ($seed, @out) = @$_;
			my $names = join ',', map { qq{"$_"} } @out;
			qq{SELECT string_agg(node, ',' ORDER BY bucket)
			   FROM assign('t', '{"seed": $seed, "exclude": [$names]}')}
		} @calls);
}

# The cheapest chain of moves that finds a bucket a node with fewer than $cap.
# Returns its cost and its moves, or nothing.
sub cheapest_chain
{
	my ($hosts, $old, $held, $cap, $bucket) = @_;
	my %cost = map { $_ => 1 } @{ $hosts->[$bucket] };
	my %via = map { $_ => [$bucket] } keys %cost;
	my @queue = sort keys %cost;

	while (defined(my $from = shift @queue))
	{
		for my $other (sort keys %{ $held->{$from} })
		{
			for my $to (@{ $hosts->[$other] })
			{
				my $cost =
				  $cost{$from} +
				  ($to != $old->[$other]) -
				  ($from != $old->[$other]);
				next if exists $cost{$to} && $cost{$to} <= $cost;
				($cost{$to}, $via{$to}) = ($cost, [ $other, $from ]);
				push @queue, $to;
			}
		}
	}
	my ($end) = sort { $cost{$a} <=> $cost{$b} || $a <=> $b }
	  grep { keys %{ $held->{$_} } < $cap } keys %cost;
	return defined $end ? ($cost{$end}, $end, \%via) : ();
}

# The fewest moves after which no node has more than $cap; undef if none do it.
sub necessary
{
	my ($hosts, $old, $cap, $gone) = @_;
	my %held;
	my $moves = 0;

	$held{ $old->[$_] }{$_} = 1 for 0 .. $#$old;
	my $orphans = delete $held{$gone};
	return if grep { keys %$_ > $cap } values %held;
	for my $bucket (sort keys %$orphans)
	{
		my ($cost, $to, $via) =
		  cheapest_chain($hosts, $old, \%held, $cap, $bucket)
		  or return;
		$moves += $cost;
		while (defined $to)
		{
			my ($moved, $from) = @{ $via->{$to} };
			$held{$to}{$moved} = 1;
			delete $held{$from}{$moved} if defined $from;
			$to = $from;
		}
	}
	return $moves;
}

# Returns the moves over the necessary ones, and whether the result is optimal.
sub judge
{
	my ($all_hosts, $old, $new, $gone, @out) = @_;
	my %is_out = map { $_ => 1 } $gone, @out;
	my @hosts = map {
		[ grep { !$is_out{$_} } @$_ ]
	} @$all_hosts;
	my %count;

	die 'a bucket has no node' unless @$new && @$new == @hosts;
	$count{$_}++ for @$new;
	my $cap = max(values %count);
	my $moved = grep { $old->[$_] != $new->[$_] } 0 .. $#$old;
	return (
		$moved / max(1, necessary(\@hosts, $old, $cap, $gone)),
		!defined necessary(\@hosts, $old, $cap - 1, $gone));
}

my @shapes = (
	[ 4, 12, 3 ],
	[ 10, 32, 3 ],
	[ 10, 256, 3 ],
	[ 10, 256, 10 ],
	[ 7, 100, 4 ],
	[ 30, 20, 3 ],
	[ 50, 128, 3 ],
	[ 40, 600, 3 ]);
push @shapes, [ 100, 1000, 3 ], [ 30, 3000, 3 ]
  if $ENV{SCHEDULER_STABILITY_SEEDS};

for my $shape (@shapes)
{
	my ($nodes, $buckets, $replicas) = @$shape;

	for my $layout (qw(dealt random external external_random))
	{
		# Any node can take an external bucket, which makes the flow slow.
		next if $layout eq 'external' && $nodes * $buckets > 7000;

		# Files leave their replicas if some node has too few of them.
		next if $layout eq 'external_random' && $buckets < 10 * $nodes;

		my $name = "$nodes nodes, $buckets buckets of $replicas, $layout";
		my @hosts = lay_out(@$shape, $layout);
		my (@first, @second, $optimal);

		for my $seed (1 .. ($buckets > 1000 ? 2 : $seeds))
		{
			my $one = $seed * 3 % $nodes;
			my $two = ($one + 1 + $seed * 5 % ($nodes - 1)) % $nodes;
			my @placed =
			  assignments([$seed], [ $seed, $one ], [ $seed, $one, $two ]);
			my @results = (
				judge(\@hosts, @placed[ 0, 1 ], $one),
				judge(\@hosts, @placed[ 1, 2 ], $two, $one));

			push @first, $results[0];
			push @second, $results[2];
			$optimal += $results[1] + $results[3];
		}
		note sprintf '%s: at worst %.2f; a second node %.2f, on average %.2f',
		  $name, max(@first), max(@second), sum0(@second) / @second;
		is($optimal, 2 * @first, "$name: the busiest node is at the optimum");
		cmp_ok(max(@first), '<=', 2, "$name: at most twice the necessary move");
	}
}

done_testing();
