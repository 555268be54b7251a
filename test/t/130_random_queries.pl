# Random queries on random layouts give what one server gives.
#
# SCHEDULER_QUERIES sets how many, and SCHEDULER_SEED the first layout's seed.
use strict;
use warnings;

use LoopbackCluster qw(start_loopback_cluster);
use QueryGenerator qw(random_tables random_query);
use Test::More;

my $queries = $ENV{SCHEDULER_QUERIES} // 500;
my $first_seed = $ENV{SCHEDULER_SEED} // 1;
my $per_layout = 100;

my $node = start_loopback_cluster();
my (%verdicts, %rules);

for my $seed ($first_seed .. $first_seed + ($queries - 1) / $per_layout)
{
	srand $seed;
	$node->safe_psql('postgres',
		'SET client_min_messages = warning;' . random_tables());

	my @queries = map { [ random_query() ] } 1 .. $per_layout;
	my @lines = split /\n/,
	  $node->safe_psql(
		'postgres', join "\n",
		'SET scheduler.distribute = strict;',
		map { <<~"SQL" } @queries);
		SELECT v, ARRAY(SELECT rules(q) WHERE v IN ('same', 'empty'))
		FROM (SELECT \$q\$$_->[0]\$q\$) query(q), verdict(q, '$_->[1]') v;
		SQL

	my @wrong;
	while (my ($i, $line) = each @lines)
	{
		my ($verdict, $used) = $line =~ /^(.*)[|][{](.*)[}]$/;
		$rules{$_}++ for split /,/, $used =~ tr/"//dr;
		if ($verdict =~ /^(?:same|empty|invalid)$/) { $verdicts{$verdict}++; }
		else { push @wrong, "$queries[$i][0]\n  => $verdict"; }
	}
	is(join("\n", @wrong), '', "layout $seed");
}

note "$verdicts{$_}\t$_" for sort keys %verdicts;
note "$rules{$_}\t$_" for sort keys %rules;
cmp_ok($verdicts{same}, '>', $queries / 2, 'most queries return rows');
cmp_ok(scalar keys %rules, '>=', 20, 'the queries reach the rules');

done_testing();
