# The tour that "scripts/demo --plan" gives, on the example cluster and plan.
use strict;
use warnings FATAL => 'all';

use List::Util qw(sum);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $server = PostgreSQL::Test::Cluster->new('tour');
$server->init;
$server->start;
$server->safe_psql('postgres',
		'CREATE EXTENSION scheduler;'
	  . slurp_file('examples/nodes.sql')
	  . slurp_file('examples/relations.sql'));

my $output = $server->safe_psql(
	'postgres',
	slurp_file('examples/tour.sql'),
	extra_params => [ '-v', 'plan=' . slurp_file('examples/join.json') ]);

my ($comparison) = $output =~ /n2 goes down\n(.*)/s;
my @rows = map { [ split /\|/, $_, -1 ] } split /\n/, $comparison;
my ($down) = grep { $_->[0] eq 'n2' } @rows;

# 12 shards each of rides and payments, 6 of riders and 1 of stations
is(sum(map { $_->[2] } @rows), 31, 'every shard is read with all nodes up');
is(sum(map { $_->[3] || 0 } @rows), 31, 'and with one down');
cmp_ok($down->[2], '>', 0, 'the node had work');
is($down->[3], '', 'and has none once down');

is( $server->safe_psql(
		'postgres', "SELECT state FROM scheduler.nodes WHERE name = 'n2'"),
	'active',
	'the tour leaves the cluster as it was');

done_testing();
