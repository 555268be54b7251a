# Resource groups, and limits that count for each role.
use strict;
use warnings;

use Test::More;

use LiveTest qw(start_server sql error_of await spawn collect drain);

start_server();
sql(q{DELETE FROM nodes WHERE name <> 'n1';
	CREATE ROLE client;
	GRANT USAGE ON SCHEMA scheduler TO client;
	GRANT SELECT ON nodes, relations, shards, replicas, queries TO client;
	GRANT EXECUTE ON FUNCTION submit, submit_items, cancel_query TO client;
	CREATE ROLE big IN ROLE client;
	CREATE ROLE small IN ROLE client});

sub cancel_all
{
	return sql('SELECT count(cancel_query(query_id)) FROM queries');
}

sub submit_as
{
	my ($role, $queries, $jobs) = @_;
	return
	  "SET ROLE $role; SELECT count(submit_items(array_fill('x'::text, '{$jobs}')))
		FROM generate_series(1, $queries)";
}

sub states
{
	return sql(
		"SELECT string_agg(left(state, 1), '' ORDER BY submitted_at)
		 FROM (SELECT replace(state, 'starting', 'running') AS state, submitted_at
			FROM queries WHERE resource_group = 'g') q");
}

sql(q{SET ROLE small; SELECT cancel_query(submit_items('{x}'))});
sql(submit_as('big', 10_000, 1));
like(
	error_of(submit_as('big', 1, 1)),
	qr/at most 10000 live queries/,
	'a role has a limit');
is(sql(submit_as('small', 1, 1)), 1, 'which shuts no other out');
cancel_all();
is(sql('SELECT owner, count(*) FROM queries GROUP BY 1 ORDER BY 1'),
	"big|1000\nsmall|2", 'nor does its history displace theirs');

# Every lease is charged 1 ms, however long the machine takes over it.
sub share_of_small
{
	sql(submit_as('big', 50, 100));
	sql(submit_as('small', 1, 1000));
	my $share = sql(
		q{DO $$ DECLARE lease bigint; BEGIN FOR i IN 1..200 LOOP
			SELECT lease_id INTO lease FROM take('n1');
			PERFORM pg_sleep(0.001), report_lease(lease, 'finished', elapsed => '1 ms');
		END LOOP; END $$;
		SELECT finished_splits FROM queries WHERE owner = 'small' AND ended_at IS NULL}
	);
	cancel_all();
	return $share;
}
cmp_ok(abs(share_of_small() - 100), '<=', 5, 'roles share a node equally');
sql("INSERT INTO resource_groups (name, weight) VALUES ('small', 3)");
cmp_ok(abs(share_of_small() - 150), '<=', 5, 'or by weight');
my $in_new =
  q{SELECT cancel_query(submit_items('{x}', options => '{"resource_group": "new"}'))};
is(sql("SET ROLE big; $in_new"), 't', 'a group needs no row');
like(
	error_of("SET ROLE small; $in_new"),
	qr/permission denied for resource group "new"/,
	'but is no way around one');

sql("INSERT INTO resource_groups VALUES ('g', 1, 1, 3, 'small')");
my $in_g = q{SELECT submit_items('{x}', options => '{"resource_group": "g"}')};
like(
	error_of("SET ROLE big; $in_g"),
	qr/permission denied for resource group "g"/,
	'a group can be for one role');
my @queries = map { sql("SET ROLE small; $in_g") } 1 .. 4;
is(states(), 'rqqq', 'past max_running, queries are queued');
like(
	error_of($in_g),
	qr/too many queries are queued in resource group "g"/,
	'and past max_queued refused');
is(sql("SELECT query_id FROM take('n1', 9)"),
	$queries[0], 'a queued query has no work');
sql("SELECT cancel_query('$queries[1]')");
is(states(), 'rfqq', 'and can be canceled');

my $worker = spawn("SELECT query_id FROM take('n1', 9, '60s')");
await('SELECT idle_workers = 1 FROM node_activity');
sql("SELECT cancel_query('$queries[0]')");
is(collect($worker), $queries[2], 'the next in order starts when one ends');
$worker = spawn("SELECT query_id FROM take('n1', 9, '60s')");
await('SELECT idle_workers = 1 FROM node_activity');
sql('UPDATE resource_groups SET max_running = 2');
is(collect($worker), $queries[3], 'or when the limit is raised');

my $query = sql(
	q{SELECT submit('{"fragments": [{"id": 0, "root": {"op": "scan", "id": 0, "open": true}}]}',
		'{"resource_group": "g"}')});
is( sql("SELECT add_splits('$query', 0, '{a,b}'), no_more_splits('$query', 0),
			wait_query('$query', '10 ms')"),
	'2||queued',
	'a queued query can be fed');
sql('DELETE FROM resource_groups');
drain();
is( sql("SELECT state, finished_splits FROM queries WHERE query_id = '$query'"),
	'finished|2', 'and runs what it was given');

cancel_all();
sql("INSERT INTO resource_groups (name, max_running) VALUES ('g', 1)");
$query = sql($in_g);
my $caller = spawn(
	q{SELECT * FROM run_plan('{"fragments": [{"id": 0, "partitioning": "coordinator",
		"root": {"op": "values"}, "sql": "SELECT 7"}]}', '{"resource_group": "g"}') AS t(n int)}
);
await("SELECT count(*) = 1 FROM queries WHERE state = 'queued'");
sql("SELECT cancel_query('$query')");
is(collect($caller), 7, 'run_plan waits its turn too');

like(
	error_of(
		"SELECT submit_items('{x}', options => jsonb_build_object('resource_group', repeat('g', 64)))"
	),
	qr/at most 63 bytes/,
	"a group's name has a limit");

done_testing();
