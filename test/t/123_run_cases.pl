# Shards and transactions that could make run() silently wrong, and naming buckets.
use strict;
use warnings;

use PlanTest qw(scan exchange fragment plan_of run_plan);
use ShardedCluster qw(start_node start_coordinator fails_with);
use Test::More;

my @nodes = map { start_node("n$_") } 1, 2;
my ($n1, $n2) = @nodes;
my $coordinator = start_coordinator(@nodes);

sub sql { return $coordinator->safe_psql('postgres', $_[0]); }

# The rows and the messages.
sub output
{
	my (undef, $stdout, $stderr) =
	  $coordinator->psql('postgres', "SET scheduler.trust_copies = off; $_[0]");
	return "$stdout\n$stderr";
}

$_->safe_psql('postgres', join '',
	map { "CREATE TABLE orders_$_ (id bigint, note text);" } 0 .. 3)
  for @nodes;
sql('CREATE TABLE orders (id bigint, note text) PARTITION BY HASH (id);'
	  . join(
		'',
		map {
			"CREATE FOREIGN TABLE orders_$_ PARTITION OF orders FOR VALUES WITH (MODULUS 4, REMAINDER $_) SERVER n"
			  . ($_ % 2 + 1) . ';'
		} 0 .. 3)
	  . q{INSERT INTO orders SELECT generate_series(1, 100); SELECT import_partitioned_table('orders')}
);

# Columns in another order
$n1->safe_psql(
	'postgres', q{CREATE TABLE a AS SELECT 1 qty, 100 price, 'x'::text "A, b";
	CREATE TABLE b AS SELECT 200 price, 'y'::text "A, b", 2 qty});
$n2->safe_psql('postgres',
	q{CREATE TABLE a AS SELECT 'z'::text "A, b", 4 qty, true extra, 400 price});
sql(q{SELECT add_relation('t', buckets => 1, replicas => 0), add_relation('u', buckets => 3, replicas => 0);
	SELECT add_shard('t', 0, path, '{n1}', partition_name => path) FROM unnest('{a,b}'::text[]) path;
	SELECT add_shard('u', 0, 'a', '{n1}'), add_shard('u', 1, 'b', '{n1}'), add_shard('u', 2, 'a', '{n2}')}
);
is(sql(q{SELECT * FROM run('SELECT sum(qty) FROM {t}') r(q bigint)}),
	3, "a bucket's shards are matched by name");
is( sql(q{SELECT sum(qty), sum(price) FROM run('SELECT * FROM {u}') r(qty int, price int, note text)}
	),
	'7|700',
	'and so are all buckets, in the order of the first shard');
is(sql(q{SELECT sum(q) FROM run('SELECT q FROM {u} v(q)') r(q int)}),
	7, 'wherever the position counts');
is( sql('SELECT sum(qty) FROM '
		  . run_plan(
			plan_of(
				fragment(exchange(gather => 1)),
				fragment(
					scan('u'), 'TABLE {u}', 'qty int, price int, note text')),
			'qty int, price int, note text')),
	7,
	'in a plan too');

sql(q{INSERT INTO relations (name, distribution) VALUES ('both', 'replicated');
	SELECT add_shard('both', path => 'a', nodes => '{n1,n2}')});
is( sql(q{SELECT string_agg(q, '' ORDER BY q) FROM run('SELECT q FROM {u}, {both} b(q)') r(q text)}
	),
	'114',
	'and so are the replicas of one shard');
is( sql(q{ALTER SERVER n1 OPTIONS (application_name 'asking');
	SELECT count(*) FROM run('SELECT 1 FROM {u}, {both}') r(n int);
	SELECT * FROM run($$SELECT count(DISTINCT pid) FROM pg_stat_activity, {t} WHERE application_name = 'asking'$$) r(n int)}
	),
	"3\n1",
	'asking about two relations takes no second connection');

# The caller's settings, and its uncommitted writes
my $day = q{SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'ISO, DMY';
	SELECT DISTINCT * FROM run($$SELECT date_trunc('day', timestamptz '2024-01-01 20:00+00'), '01/02/2024'::date FROM {orders}$$,
		'{"caller_settings": %s}') r(a timestamptz, b date)};
is( sql(sprintf $day, 'false'),
	'2024-01-01 09:00:00+09|2024-01-02',
	'run works in UTC');
is( sql(sprintf $day, 'true'),
	'2024-01-02 00:00:00+09|2024-02-01',
	'unless asked for the settings of its caller');

# A kept connection keeps settings that come twice in a row.
my $shown =
  q{SELECT concat_ws(' ', current_setting('TimeZone'), current_setting('bytea_output'), current_user = session_user) FROM {t} LIMIT 1};
my $show = "SELECT * FROM run(\$\$$shown\$\$, '{%s}') r(a text);";
my $as_monitor = 'SELECT count(*) FROM '
  . run_plan(
	plan_of(
		fragment(
			scan('t'), 'SELECT 1', undef,
			partitioning => undef,
			settings => { role => 'pg_monitor' })),
	'n int') . ';';
is( sql(    q{SET TimeZone = 'Asia/Tokyo'; SET bytea_output = escape;}
		  . sprintf($show, '"caller_settings": true') x 3
		  . $as_monitor x 3
		  . sprintf($show, '') x 3),
	"Asia/Tokyo escape t\n" x 3 . "2\n" x 3 . "UTC hex t\n" x 2 . 'UTC hex t',
	"no statement sees an earlier one's settings");

# It also prepares the commands that surround a query.
$n1->safe_psql(
	'postgres', q{CREATE FUNCTION forget() RETURNS int LANGUAGE plpgsql
	AS 'BEGIN DEALLOCATE ALL; RETURN 0; END'});

sub run_value
{
	return
	  "SELECT * FROM run('SELECT $_[0] FROM {u}', '{\"buckets\": [0]}') r(a text);";
}
is(sql(run_value('(SELECT count(*) > 0 FROM pg_prepared_statements)') x 2),
	"f\nt", 'a connection prepares them when it is used again');
like(
	output(run_value(1) x 2 . run_value('lo_create(0)')),
	qr/\A1\n1\n.*ERROR: .* read-only transaction/,
	'and still refuses writes');
my ($rows, $messages);
$coordinator->psql(
	'postgres', run_value(1) x 2 . run_value('forget()') . run_value(2),
	stdout => \$rows,
	stderr => \$messages,
	on_error_stop => 0);
like($rows, qr/\n2\z/, 'one that has lost them is replaced');
unlike($messages, qr/WARNING/, 'and its node is not blamed');

$n1->safe_psql(
	'postgres',
	q{CREATE FUNCTION replace_rollback() RETURNS int LANGUAGE plpgsql AS
	'BEGIN DEALLOCATE scheduler_rollback; PREPARE scheduler_rollback AS SELECT; RETURN 0; END'}
);
like(
	sql(    run_value(1) x 2
		  . run_value('replace_rollback()')
		  . run_value('now()') x 2),
	qr/\n(.+)\n(?!\1\z).+\z/,
	'each call has its own transaction, even if the rollback was replaced');

is( sql(    'CREATE TEMP TABLE earlier AS SELECT query_id FROM queries;'
		  . q{SELECT * FROM run('SELECT 1 FROM {t} WHERE false') r(a int);} x 70
		  . q{SELECT count(DISTINCT query_id), bool_and(query_id::text ~ '^.{14}4.{4}[89ab]')
			FROM queries WHERE query_id NOT IN (TABLE earlier)}),
	'70|t',
	'each call has a random UUID of its own');

# A session remembers its resource group.
my $session = $coordinator->background_psql('postgres', on_error_stop => 0);
my $close = "INSERT INTO resource_groups VALUES (current_user, 1, 0, 0);";
$session->query_safe(run_value(1));
sql($close);
$session->query(run_value(1));
like(
	$session->{stderr},
	qr/too many queries are queued/,
	"but sees another's change to it");
$session->quit;
sql('DELETE FROM resource_groups');
like(
	output('BEGIN;' . run_value(1) . $close . run_value(1)),
	qr/\A1\n.*too many queries are queued/,
	'and its own');

like(
	output(
		q{SET array_nulls = off;
		SELECT a[1] IS NULL, '{NULL}'::text::text[] FROM run('SELECT ARRAY[NULL] FROM {u} LIMIT 1', '{"buckets": [0]}') r(a text[]);
		DO $$ BEGIN PERFORM FROM run('SELECT true FROM {u}') r(a int);
			EXCEPTION WHEN invalid_text_representation THEN END $$;
		SHOW array_nulls}),
	qr/\At\|\{"NULL"\}\noff\n\z/,
	"an array's NULL is read whatever array_nulls says, which stays as it is");

my $count =
  q{SELECT sum(n) FROM run('SELECT count(*) FROM {orders}', '{%s}') r(n bigint);};
my $all = sprintf $count, '';
like(
	output("BEGIN; $_; $all"),
	qr/\A100\n.*WARNING:  this transaction's changes to foreign table "orders_\d" are not visible/,
	"a warning after $_"
) for 'INSERT INTO orders VALUES (101)', 'DELETE FROM orders_1';
like(
	output('BEGIN; TRUNCATE orders_1;' . sprintf $count, '"buckets": [0]'),
	qr/WARNING: .* "orders_1" are not visible/,
	'a warning after TRUNCATE');
is(output("BEGIN; $_; $all"), "100\n", "none after $_")
  for 'CREATE TEMP TABLE own AS SELECT * FROM orders',
  'SAVEPOINT s; DELETE FROM orders; ROLLBACK TO s';

# Copies that writes do not reach
my $copy =
  q{BEGIN; INSERT INTO replicas SELECT relation_id, shard_id, node_id FROM shards, nodes
	WHERE path ~ 'orders_[02]' AND name = 'n2';};
like(
	output($copy . sprintf $count, '"exclude": ["n1"]'),
	qr/WARNING:  shard [02] of relation "orders" was read from a copy on node "n2"/,
	'reading a copy draws a warning');
unlike(
	output($copy . sprintf $count, '"exclude": ["n1"], "trust_copies": true'),
	qr/WARNING/, 'unless copies are trusted');
like(
	output("BEGIN; SELECT move_replica('orders', 0, 'n1', 'n2'); $all"),
	qr/ERROR:  shard 0 of relation "orders" has no replica that gets its writes/,
	'a replica that was only said to have moved');

like(
	output(
		q{BEGIN; UPDATE nodes SET role = 'coordinator' WHERE name = 'n1';}
		  . sprintf $count,
		'"include_coordinator": false'),
	qr/\A100\n\z/,
	'the only replica is on a coordinator that is not included');

# Naming buckets
is( sql(q{SELECT count(*) FROM orders WHERE tableoid::regclass::text = 'orders_' || bucket_of('orders', id::int)}
	),
	100,
	'bucket_of agrees with the partitions');
is( sql(q{SELECT bucket_of('orders', '42') = bucket_of('orders', 42), bucket_of('orders', NULL)}
	),
	't|0',
	'for a literal and a NULL too');
fails_with(
	$coordinator, q{SELECT bucket_of('orders', 1, 2)},
	'22023',
	qr/has 1 column, not 2/,
	'too many values');
fails_with(
	$coordinator, q{SELECT bucket_of('u', 1)},
	'55000',
	qr/hash key of relation "u" is not known/,
	'an unknown key');
SKIP:
{
	skip 'no ICU', 1
	  unless sql(
		q{SELECT count(*) FROM pg_collation WHERE collname = 'und-x-icu'}) > 0;
	sql(q{CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
		CREATE TABLE words (word text) PARTITION BY HASH (word COLLATE blind);
		CREATE FOREIGN TABLE words_1 PARTITION OF words FOR VALUES WITH (MODULUS 2, REMAINDER 1) SERVER n1;
		SELECT import_partitioned_table('words')});
	fails_with(
		$coordinator,
		q{SELECT bucket_of('words', 'a')},
		'55000',
		qr/hash key of relation "words" is not known/,
		'a key that hashes otherwise than its column');
}
fails_with($coordinator, sprintf($count, '"buckets": [4]'),
	'42704', qr/bucket 4/, 'a bucket that there is not');
is(sql(sprintf $count, '"buckets": []'), '', 'no buckets, no rows');
is( sql(sprintf $count, '"buckets": [3, 0, 3]'),
	sql('SELECT count(*) FROM (TABLE orders_0 UNION ALL TABLE orders_3) o'),
	'each named bucket runs once');
my $id = sql('SELECT min(id) FROM orders_2');
$n2->stop;
is( output(
		qq{SELECT * FROM run('SELECT id FROM {orders} WHERE id = $id',
	jsonb_build_object('buckets', ARRAY[bucket_of('orders', $id)])) r(id bigint)}),
	"$id\n",
	'a lookup needs only its own node');

done_testing();
