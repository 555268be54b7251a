# The limits that are cheap to reach, just below and just above, under a cap on
# memory and time.  test/bench/limits.sh has the costly ones and all timings.
use strict;
use warnings FATAL => 'all';

use MemoryCap qw(cap_memory);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $server = PostgreSQL::Test::Cluster->new('limits');
$server->init(extra => [qw(--encoding=UTF8 --no-locale)]);
$server->append_conf(
	'postgresql.conf', qq{
	search_path = 'public, scheduler'
	statement_timeout = ${PostgreSQL::Test::Utils::timeout_default}s
});
$server->start;
cap_memory($server);

sub sql
{
	my ($statements) = @_;
	return $server->safe_psql('postgres', $statements);
}

# The statements' rows, or the SQLSTATE and message of their error.
sub outcome
{
	my ($statements) = @_;
	my (undef, $rows, $error) = $server->psql('postgres',
		"\\set VERBOSITY verbose\nBEGIN; $statements;\nROLLBACK");

	return $error =~ /ERROR: +(.*)/ ? $1 : $rows;
}

# The query is tried with the limit, and with one more, in place of ":n".
sub limit
{
	my ($what, $limit, $query, $expected, $refusal) = @_;

	is(outcome($query =~ s/:n\b/$limit/gr), $expected, "$limit $what");
	like(
		outcome($query =~ s/:n\b/($limit + 1)/gr),
		$refusal // qr/^54000: .*\b$limit\b/,
		'and no more');
	return;
}

sub refused
{
	my ($query, $message) = @_;

	like(outcome($query), qr/^54000: .*$message/, "refused: $message");
	return;
}

sql('CREATE EXTENSION scheduler;' . slurp_file('test/limits.sql'));
limit(
	'nodes',
	10_000,
	'CALL many_nodes(:n); SELECT count(*) FROM instances(plan_of(everywhere()))',
	10_000);

sql("CALL many_nodes(100); CALL many_shards('t', 10000, 1); CALL many_shards('wide', 1000, 100)"
);
limit(
	'buckets of a relation',
	1_000_000,
	"INSERT INTO relations (name, bucket_count) VALUES ('u', :n) RETURNING bucket_count",
	1_000_000,
	qr/^23514: .*bucket_count/);

for my $policy (qw(balanced starrocks presto))
{
	note "under $policy";
	local $ENV{PGOPTIONS} = "-c scheduler.policy=$policy";

	limit('fragments in a chain',
		10_000, "SELECT count(*) FROM fragments(chain(:n, 'gather'))", 10_000);
	limit('fragments in a fan',
		10_000, 'SELECT count(*) FROM fragments(fan(:n - 1, leaf()))', 10_000);
	limit('operators deep',
		1000, 'SELECT count(*) FROM instances(plan_of(nested(:n)))', 1);
	limit(
		'buckets of a fragment',
		1_000_000,
		"SELECT count(*) FROM destinations(fan(1, leaf(), 'bucket_shuffle', bucketed(:n)))",
		1_000_000);
	limit(
		'drivers',
		1024,
		"SELECT dop FROM instances(plan_of(fragment(leaf(), jsonb_build_object('dop', :n))))",
		1024,
		qr/^22023: .*dop/);
	limit(
		'gigabytes',
		2**32 - 1,
		'SELECT sum(bytes) / 2^30 FROM splits(plan_of(files(:n << 30)))',
		2**32 - 1,
		qr/^22003: /);

	refused(
		"SELECT fragments(plan_of(union_of(copies(2000, scan('t')), files(1))))",
		'more than 20000000 splits');
	refused("SELECT fragments(plan_of(copies(2001, scan('wide'))))",
		'more than 200000000 replicas');
	refused('SELECT fragments(fan(21, bucketed(1000000)))',
		'more than 20000000 buckets');
	refused("SELECT schedule(plan_of(copies(50, scan('t'))))",
		'more than 500000 instances, buckets');
	refused(
		"SELECT explain(fan(6, leaf(), 'bucket_shuffle', bucketed(1000000)), format => 'starrocks')",
		'more than 5000000 instances, buckets');
}

# Built as text, since the builders' copies of it would pass the cap on memory.
limit('operators', 1_000_000, <<'SQL', 1);
SELECT count(*) FROM fragments((
	'{"fragments": [{"id": 0, "root": {"op": "union", "inputs": ['
	|| repeat('{"op": "values"},', :n - 2) || '{"op": "values"}]}}]}')::jsonb)
SQL
refused('SELECT destinations(shuffles(21, 1000000))',
	'more than 20000000 destinations');
refused('CALL many_nodes(10000); SELECT fragments(fan(200, everywhere()))',
	'more than 2000000 instances');

for my $text (qw(starrocks_text trino_text))
{
	limit("fragments in $text",
		10_000,
		"SELECT jsonb_array_length(import_plan($text(:n, 1)) -> 'fragments')",
		10_000);
	limit("operators deep in $text",
		1000, "SELECT count(*) FROM fragments(import_plan($text(1, :n)))", 1);
}
limit('nodes in a listing',
	10_000,
	'TRUNCATE nodes CASCADE; SELECT import_nodes(backends_text(:n))', 10_000);
is(outcome('SELECT import_nodes(backends_text(1, 1024))'), 1, '1024 columns');
limit(
	'columns before those that are ignored', 1024, q{
	SELECT import_nodes('BackendId,Alive' || repeat(',x', :n - 3) || E',IP\n7000,true' || repeat(',1', :n - 3) || ',h')},
	1, qr/^42703: .*no column "IP"/);
refused("SELECT import_plan(repeat(E'x\\n', 20000001))",
	'more than 20000000 lines');

limit(
	'simulated queries', 100_000, q{
	SELECT count(*) FROM simulate_queries(jsonb_build_object('queries', ARRAY[
		jsonb_build_object('plan', plan_of(leaf()), 'repeat', :n - 1, 'every_ms', 1),
		jsonb_build_object('plan', plan_of(leaf()))]))}, 100_000);
refused(q{SELECT simulate(workload(plan_of(files(1)), '{"repeat": 100000}'))},
	'more than 1 GB of memory');
is( outcome(
		q{SELECT count(*) FROM simulate_queries(
		workload(fan(1, scan('t', '{"buckets": []}')), '{"repeat": 100000}'))}),
	100_000,
	'queries that take no time never run at once');
refused('SELECT simulate(workload(plan_of(files(2001000000000000))))',
	'more than 20000000 events');
refused('SELECT simulate_trace(workload(plan_of(files(5100000000000))))',
	'more than 50000 events');
limit(
	'repeats', 100_000, q{
	SELECT count(*) FROM simulate_queries(workload(plan_of(leaf()), jsonb_build_object('repeat', :n, 'every_ms', 1)))},
	100_000, qr/^22023: .*repeat/);

for my $member (qw(arrival_ms every_ms timeout_ms))
{
	limit(
		$member,
		10**10,
		"SELECT state FROM simulate_queries(workload(plan_of(leaf()), jsonb_build_object('$member', :n)))",
		'finished',
		qr/^22023: .*$member/);
}
limit(
	'ms for all repeats', 10**10, q{
	SELECT max(arrival_ms) FROM simulate_queries(workload(plan_of(leaf()), jsonb_build_object('repeat', 2, 'every_ms', :n / 2.0)))},
	10**10 / 2, qr/^22023: .*repeats last more/);
limit(
	'ms until a failure', 10**10, q{
	SELECT state FROM simulate_queries(workload(plan_of(leaf()))
		|| jsonb_build_object('failures', ARRAY[jsonb_build_object('node', 'n1', 'at_ms', :n)]))},
	'finished', qr/^22023: .*at_ms/);
limit(
	'virtual ms', 10**12, q{
	SELECT max(end_ms) FROM simulate_worker(jsonb_build_object('config', '{}'::jsonb, 'tasks', '[{"id": "t"}]'::jsonb,
		'splits', ARRAY[jsonb_build_object('id', 's', 'task', 't', 'arrival_ms', :n - 1000000000000,
			'steps', array_fill('[10000000000, 0]'::jsonb, '{100}'))]))},
	10**12, qr/^54000: .*30 years/);

limit(
	'bytes at 1,000 virtual seconds each', 1_000_000, q{
	SELECT latency_ms FROM simulate_queries(workload(plan_of(files(:n)),
		'{"costs": [{"fragment_id": 0, "slowdown": 1000}]}') || '{"bytes_per_second": 1}')},
	10**12, qr/^54000: .*30 years/);

limit(
	'bytes at a million virtual seconds each', 9223, q{
	UPDATE nodes SET capacity = 0.001;
	SELECT run_ms FROM simulate_queries(workload(plan_of(files(VARIADIC array_fill(1::bigint, ARRAY[:n]))),
		'{"costs": [{"fragment_id": 0, "slowdown": 1000}]}') || '{"bytes_per_second": 1}')},
	9223 * 10**9, qr/^54000: .*292 years/);

# Both shards lie on the same node.
my $heavy =
  q{TRUNCATE relations CASCADE; CALL many_shards('heavy', 1, 1); CALL many_shards('light', 1, 1);
	UPDATE shards SET bytes = CASE name WHEN 'heavy' THEN :n - 1 ELSE 1 END
	FROM relations r WHERE r.relation_id = shards.relation_id;};
limit(
	'stored bytes in failure_impact',
	1 << 62, "$heavy SELECT max(lost_bytes) FROM failure_impact()",
	1 << 62);
limit(
	'stored bytes in rebalance_plan', 1 << 62,
	"$heavy UPDATE nodes SET state = 'draining' WHERE node_id IN (SELECT node_id FROM replicas);
	SELECT sum(bytes) FROM rebalance_plan()", 1 << 62);

# A large relation is measured before it is loaded.  These have shards in a
# bucket that they lack, so one that is found to fit gives another error.
my $fits = qr/^23514: invalid bucket/;
my $load = "SELECT fragments(plan_of(scan('t')))";
my $relations = q{
	SET session_replication_role = replica;
	TRUNCATE nodes, relations, shards, replicas;
	INSERT INTO relations (relation_id, name, distribution) VALUES (1, 't', 'random'), (2, 'other', 'random');};

# With its standbys, a row of node 0 stands for 5,000 replicas.
my $replicas = qq{$relations
	INSERT INTO nodes (node_id, name, standby_of)
	SELECT i, 'n' || i, CASE WHEN i % 5000 > 0 THEN 0 END FROM generate_series(0, 5000) i;
	INSERT INTO shards (relation_id, shard_id, bucket) SELECT 1, i, 0 FROM generate_series(1, 20100) i;
	INSERT INTO replicas SELECT 1, i, 0 FROM generate_series(1, 20100) i;
	SAVEPOINT s; INSERT INTO replicas VALUES (1, 0, 0); ROLLBACK TO s;
	INSERT INTO replicas VALUES (2, 1, 0);
	DELETE FROM replicas WHERE shard_id % 201 = 100;};
like(outcome("$replicas $load"),
	$fits, '100000000 replicas, beside dead rows and another relation');
refused("$replicas INSERT INTO replicas VALUES (1, 1, 5000); $load",
	'more than 100000000 replicas');

# Each path takes a byte more than its length.  They are copied compressed.
my $paths = qq{$relations
	CREATE TEMP TABLE long AS SELECT repeat('x', 131071) AS path;
	INSERT INTO shards (relation_id, shard_id, bucket, path)
	SELECT 1, i, CASE i WHEN 1100 THEN 0 END, path FROM long, generate_series(1, 32768) i;
	INSERT INTO shards (relation_id, shard_id, path) VALUES (2, 0, 'x');};
like(
	outcome(
		"$paths UPDATE shards SET path = substr(path, 2) WHERE shard_id = 1; $load"
	),
	$fits,
	'a byte less than 4 GB of paths');
refused("$paths $load", 'exceed 4 GB');

done_testing();
