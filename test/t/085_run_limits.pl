# The limits of run(), just below and just above.  The server is its own nodes.
use strict;
use warnings;

use LiveTest qw(start_server sql);
use MemoryCap qw(cap_memory);
use ShardedCluster qw(add_server fails_with);
use Test::More;

my $server = start_server("max_connections = 120\nmax_files_per_process = 240");
cap_memory($server);
sql('CREATE EXTENSION postgres_fdw');
add_server($server, $server);
sql(q{CREATE TABLE one AS SELECT 1 AS n;
	UPDATE nodes SET server = 'live', cores = 65;
	SELECT add_relation('single', buckets => 1), add_relation('many', buckets => 100, replicas => 4);
	UPDATE shards SET path = 'one'});

sub placeholders
{
	my ($count) = @_;
	return "SELECT n FROM run('SELECT cardinality(ARRAY[' ||
		repeat('(SELECT n FROM {single}), ', $count) || '0]) - 1') AS part(n int)";
}
is(sql(placeholders(1000)), 1000, '1,000 placeholders');
fails_with($server, placeholders(1001), '54000',
	qr/more than 1000 placeholders/,
	'and no more');

sub parameters
{
	my ($count) = @_;
	return "SELECT n FROM (
			SELECT string_agg('\$' || i, ',') AS list, array_agg(i::text) AS params
			FROM generate_series(1, $count) i) given,
		run('SELECT sum(p) FROM {single}, unnest(ARRAY[' || list || ']::int[]) p', '{}', params) AS part(n bigint)";
}
is(sql(parameters(65_535)), 65_535 * 65_536 / 2, '65,535 parameters');
fails_with($server, parameters(65_536), '54000', qr/more than 65535 parameters/,
	'and no more');

sub connections
{
	my ($options) = @_;
	return "SELECT count(DISTINCT pid)
		FROM run('SELECT pg_backend_pid() FROM {many}, pg_sleep(0.3)', '{$options}') AS part(pid int)";
}

# A bucket takes a connection that comes free before a new one is up, so the
# count may fall a little short of the limit.
sub near_limit
{
	my ($options, $limit, $name) = @_;
	my $count = sql(connections($options));

	return ok($count > $limit / 2 && $count <= $limit, $name) || diag $count;
}

# A session's connections take a moment to end after it.
sub await_hang_up
{
	$server->poll_query_until('postgres',
		"SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name = 'scheduler'"
	) or die 'connections were left open';
	return;
}

near_limit('"exclude": ["n2", "n3", "n4"]',
	64, 'a node with 65 cores gets 64 connections');
await_hang_up();
fails_with($server, connections('"connections_per_node": 65'),
	'22023', qr/connections_per_node/, 'and no option gets it more');
near_limit('"connections_per_node": 16',
	64, 'under a third of max_files_per_process in all');
await_hang_up();
cmp_ok(sql(connections('"connections_per_node": 20')),
	'<', 80, 'and past that, buckets share connections');

my $remembered = 'SELECT count(*) FROM queries';

sub run_often
{
	my ($count) = @_;
	return sql(
		"SELECT n FROM run('TABLE {single}') AS part(n int);" x $count
		  . $remembered) =~ s/.*\n//sr;
}
is(run_often(101), 100, '100 calls are remembered');

# A call keeps its relation's shard map.
sql("UPDATE shards SET partition_name = repeat('x', 30 << 20)
	FROM relations r WHERE r.relation_id = shards.relation_id AND name = 'single'"
);
is(run_often(9), 8, 'or as many as fit in 256 MB');

done_testing();
