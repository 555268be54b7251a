# What a plan sees on a node, and how plans share nodes without deadlock.
use strict;
use warnings;

use Pooler;
use ShardedCluster qw(start_node start_coordinator fails_with
  start_in_background finish_in_background);
use Test::More;

my @nodes = map { start_node($_) } qw(n1 n2);
my ($n1, $n2) = @nodes;
my $coordinator = start_coordinator(@nodes);

sub sql { return $coordinator->safe_psql('postgres', $_[0]); }

$_->safe_psql('postgres', <<~'SQL') for @nodes;
	CREATE TABLE one AS SELECT 1 AS n;
	CREATE ROLE scarce LOGIN CONNECTION LIMIT 1 IN ROLE pg_read_all_data;
	SQL

# scan() runs a query on each of a relation's buckets, and gives its values to "top".
sql(<<~'SQL');
	SELECT add_node(name, server => name, cores => 3) FROM unnest('{n1,n2}'::text[]) name;
	SELECT add_relation('wide', buckets => 12, replicas => 1), add_relation('narrow', buckets => 6, replicas => 0);
	SELECT add_shard('narrow', b, 'one', '{n1}') FROM generate_series(0, 5) b;
	UPDATE shards SET path = 'one';
	CREATE FUNCTION scan(relation text, query text, top text DEFAULT 'v') RETURNS SETOF text LANGUAGE sql AS $f$
		SELECT * FROM run_plan(format($${"fragments": [
			{"id": 0, "partitioning": "coordinator", "sql": %s,
			 "root": {"op": "exchange", "id": 1, "type": "gather", "from": [1]}},
			{"id": 1, "root": {"op": "scan", "relation": "%s"}, "sql": %s, "columns": [{"name": "v", "type": "text"}]}]}$$,
			to_json(format('SELECT %s FROM {#1}', top)), relation, to_json(query))::jsonb) AS part(v text) $f$;
	SQL

# Three buckets wait for a lock and three for their turn, while the row changes.
my $session = $coordinator->background_psql('postgres', on_error_stop => 0);
my $gate = $n1->background_psql('postgres');
$gate->query_safe('SELECT pg_advisory_lock(1)');
start_in_background($session,
	q{SELECT string_agg(v, '') FROM scan('narrow', 'SELECT n::text FROM pg_advisory_xact_lock_shared(1), {narrow}') v}
);
ok( $n1->poll_query_until(
		'postgres',
		q{SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'advisory'},
		3),
	'a plan uses a connection for each core');
$gate->query_safe('UPDATE one SET n = 2');
$gate->quit;
is_deeply(
	[ finish_in_background($session) ],
	[ '111111', '' ],
	'and all see one snapshot');
is( $session->query_safe(
		q{SELECT string_agg(v, '') FROM scan('narrow', 'SELECT n::text FROM {narrow}') v}
	),
	'222222',
	'the next statement sees a new one');
ok( $n1->poll_query_until(
		'postgres',
		q{SELECT bool_and(state = 'idle') FROM pg_stat_activity WHERE application_name = 'scheduler'}
	),
	'kept connections hold no transaction');
$session->quit;

is( sql(
		<<~'SQL'), '02.01.2024 00:00:00 JST 01.02.2024', "a plan runs under the caller's settings");
	SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'German, DMY';
	SELECT DISTINCT * FROM scan('wide', $$SELECT date_trunc('day', timestamptz '2024-01-01 20:00+00') || ' ' || '01/02/2024'::date FROM {wide}$$)
	SQL

sub crowd
{
	my ($name) = @_;
	$coordinator->pgbench('-n -c 8 -t 3', 0, [qr{processed: 24/24}],
		[qr/\A\z/], $name, { "113_$name" =~ s/\W/_/gr => <<~'SQL' });
		SELECT 1 / (count(*) = 12)::int FROM scan('wide', 'SELECT n::text FROM {wide}');
		SQL
	return;
}

sql("ALTER USER MAPPING FOR CURRENT_USER SERVER $_ OPTIONS (user 'scarce')")
  for qw(n1 n2);
crowd('plans that each need the one connection of two nodes');

# The coordinator's input to the plan comes from statements that need n1 too.
sql(<<~'SQL');
	CREATE FUNCTION inner_zones() RETURNS text LANGUAGE plpgsql AS $f$
	DECLARE
		zone text := $$SELECT current_setting('TimeZone') FROM {narrow}$$;
	BEGIN
		BEGIN
			PERFORM FROM run('SELECT 1 / (n - 2) FROM {narrow} LIMIT 1') AS part(n int);
		EXCEPTION WHEN division_by_zero THEN
			NULL;
		END;
		RETURN (SELECT min(v) FROM run(zone) AS part(v text)) || ' ' || (SELECT min(v) FROM scan('narrow', zone) v);
	END $f$
	SQL
is( sql(
		<<~'SQL'), 'UTC Asia/Tokyo Asia/Tokyo', 'nested statements make do with what their session holds');
	SET TimeZone = 'Asia/Tokyo';
	SELECT DISTINCT * FROM run_plan($${"fragments": [
		{"id": 0, "partitioning": "coordinator", "sql": "TABLE {#1}",
		 "root": {"op": "exchange", "id": 1, "type": "gather", "from": [1]}},
		{"id": 1, "root": {"op": "join", "distribution": "broadcast", "inputs": [
			{"op": "scan", "relation": "narrow"}, {"op": "exchange", "id": 2, "type": "broadcast", "from": [2]}]},
		 "sql": "SELECT v || ' ' || current_setting('TimeZone') FROM {narrow}, {#2}", "columns": [{"name": "v", "type": "text"}]},
		{"id": 2, "partitioning": "coordinator", "root": {"op": "values"},
		 "sql": "SELECT inner_zones()", "columns": [{"name": "v", "type": "text"}]}]}$$) AS part(v text)
	SQL
sql("ALTER USER MAPPING FOR CURRENT_USER SERVER $_ OPTIONS (DROP user)")
  for qw(n1 n2);

SKIP:
{
	skip 'PgBouncer is not installed', 6 unless Pooler::program();
	for my $mode (qw(transaction session))
	{
		sql(sprintf q{ALTER SERVER %s OPTIONS (SET port '%d')},
			$_->name, Pooler->start($_, $mode, 1)->port)
		  for @nodes;
		crowd("or of two $mode pools");
	}
}

done_testing();
