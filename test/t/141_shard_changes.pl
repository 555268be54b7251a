# Loading, altering, checking and moving the shards of a table.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use ShardTest qw(start_coordinator add_node sql on_node messages refused await);

my $coordinator = start_coordinator();
add_node($_) for qw(n1 n2);
sql(<<~'SQL');
	CREATE TABLE customers (customer int PRIMARY KEY);
	CREATE TABLE orders (customer int, day date, id bigint GENERATED ALWAYS AS IDENTITY,
		note text DEFAULT 'none', UNIQUE (customer, id));
	SELECT shard_table('customers', 'customer', 4);
	SELECT shard_table('orders', 'customer', colocate_with => 'customers');
	SQL

my $count = 'SELECT count(*) FROM orders';
my $problems =
  'SELECT problem, count(*) FROM check_shards() GROUP BY 1 ORDER BY 1';

sub path_of
{
	my ($relation, $bucket) = @_;
	return sql(
		"SELECT path FROM shards JOIN relations USING (relation_id)
		WHERE name = '$relation' AND bucket = $bucket");
}

sub places
{
	my ($relation) = @_;
	return sql(
		"SELECT string_agg(array_to_string(nodes, '+'), ' ' ORDER BY bucket)
		FROM bucket_hosts('$relation')");
}

# load_shards

is( sql(q{SELECT load_shards('customers', 'SELECT generate_series(1, 100);')}),
	100, 'load_shards counts its rows');
is( sql(
		<<~'SQL'), "3000\n3000|3000|2024-02-01|none", 'it casts and fills in as INSERT does');
	SET DateStyle = 'SQL, DMY';
	SELECT load_shards('orders', $$SELECT c.customer + 0.2, '01/02/2024' FROM customers c, generate_series(1, 30)$$);
	RESET DateStyle;
	SELECT count(*), count(DISTINCT id), max(day), max(note) FROM orders JOIN customers USING (customer);
	SQL
is(sql(<<~'SQL'), "3000\n3000", 'the table and its shards know their sizes');
	SELECT reltuples FROM pg_class WHERE relname = 'orders';
	SELECT refresh_sizes('orders') \gset
	SELECT sum(row_count) FROM shards;
	SQL
refused(
	q{SELECT load_shards('orders', 'SELECT i, NULL, i FROM generate_series(1, 50) i, generate_series(1, 1 + i / 50)')},
	'23505',
	'duplicate key',
	'a node can refuse a row');
refused(
	q{SELECT load_shards('orders', 'SELECT 1 / (5000 - i) FROM generate_series(1, 5000) i')},
	'22012', 'division', 'the query can fail');
sql(q{BEGIN; SELECT load_shards('orders', 'VALUES (1), (2)'); ROLLBACK});
is(sql($count), 3000, 'neither leaves a row, nor does a rollback');
refused("SELECT load_shards('orders', '$_')", '42601', '', "no query: $_")
  for '', 'DELETE FROM customers', 'SELECT 1; SELECT 2', 'SELECT 1 INTO x',
  'SELECT 1, NULL, 3, 4, 5';
refused(
	q{CREATE TABLE plain (i int); SELECT load_shards('plain', 'SELECT 1')},
	'0A000',
	'not partitioned',
	'an ordinary table');
refused(q{BEGIN READ ONLY; SELECT load_shards('orders', 'SELECT 1')},
	'25006', 'read-only', 'a read-only transaction');
refused(
	q{BEGIN; ALTER SERVER n2 OPTIONS (updatable 'false'); SELECT load_shards('orders', 'SELECT 1')},
	'55000',
	'does not allow inserts',
	'a read-only server');

# postgres_fdw has other connections, and so other transactions.

my $load = q{SELECT load_shards('orders', 'SELECT 1');};
refused(
	"BEGIN; $load $_",
	'55006',
	'until this transaction commits',
	"no $_ after a load") for $count, 'TRUNCATE orders';
refused(
	"BEGIN; DELETE FROM orders; $_",
	'55006',
	'has written',
	"no $_ after a write")
  for $load, q{SELECT move_bucket('orders', 0, 'n2')},
  q{SELECT unshard_table('orders')};
refused("BEGIN; TRUNCATE orders; $load",
	'55P03', 'lock timeout', 'a session does not wait for itself forever');
refused(
	"BEGIN; $load SAVEPOINT s; $load ROLLBACK TO s; COMMIT",
	'25P02',
	'cannot roll back a part',
	'what was rolled back is never committed');
is( sql("BEGIN; SAVEPOINT s; $load ROLLBACK TO s; $load $load COMMIT; $count"),
	"1\n1\n1\n3002", 'but a savepoint can undo all of it');
is( sql(q{SELECT load_shards('orders', 'SELECT customer FROM orders WHERE id > 3000')}
	),
	2,
	'a table can be loaded from itself');
sql('DELETE FROM orders WHERE day IS NULL');

# run_on_shards

is( sql(q{SELECT bucket, node, result, error FROM run_on_shards('CREATE INDEX {orders:By_Day} ON {orders} (day)')}
	),
	join("\n", map { "$_|n" . ($_ % 2 + 1) . '|CREATE INDEX|' } 0 .. 3),
	'run_on_shards returns a row for each shard');
is( sql(q{SELECT sum(result::int) FROM run_on_shards(
		$$SELECT count(*) FROM {orders} JOIN {customers} USING (customer) WHERE note <> '{orders}'$$)}
	),
	3000,
	'colocated tables meet, and literals stay');
refused(
	q{SELECT run_on_shards('UPDATE {orders} SET note = 1 / (customer - 100)')},
	'22012', 'division', 'one shard fails');
is(sql("$count WHERE note = 'none'"), 3000, 'and no other commits');
my $fourth = path_of('orders', 3);
on_node('n2', "DROP INDEX by_day_" . ($fourth =~ s/.*orders_//r));
is(sql($problems), 'missing index|1', 'check_shards finds a missing index');
is( sql(q{SELECT string_agg(coalesce(result, substring(error FROM 'not exist')), ',') FROM run_on_shards('DROP INDEX CONCURRENTLY {orders:by_day}')}
	),
	'DROP INDEX,DROP INDEX,DROP INDEX,not exist',
	'what cannot run in a transaction reports shard by shard');
refused(
	q{BEGIN; SELECT run_on_shards('VACUUM {orders}')}, '25001',
	'VACUUM', 'but not within BEGIN');
refused(q{SELECT run_on_shards('SELECT 1')}, '22023', 'names no', 'no table');
refused(
	q{SELECT run_on_shards('COPY {orders} FROM STDIN')}, '0A000',
	'copy', 'no COPY');

# Commands on the coordinator's table

is(messages(<<~'SQL'), '', 'a column is added on both sides');
	BEGIN;
	SELECT run_on_shards('ALTER TABLE {orders} ADD total numeric DEFAULT 5');
	ALTER TABLE orders ADD total numeric DEFAULT 5;
	COMMIT;
	ALTER TABLE orders ALTER total SET DEFAULT 6;
	SQL
is(sql("SELECT sum(total) FROM orders; $problems"), 15000, 'and is in step');
for my $case (
	[ 'ALTER TABLE orders ADD x int', 'differing column' ],
	[ 'ALTER TABLE orders DROP note', 'differing column' ],
	[ 'ALTER TABLE orders ALTER note SET NOT NULL', 'differing column' ],
	[ 'ALTER TABLE orders ALTER note TYPE varchar', 'differing column' ],
	[ 'ALTER TABLE orders ADD CHECK (total > 0)', 'missing constraint' ],
	[ 'CREATE INDEX ON orders (note)', 'missing index' ])
{
	my ($change, $problem) = @$case;
	my (undef, $stdout, $stderr) =
	  $coordinator->psql('postgres', "BEGIN; $change; $problems");
	like(
		"$stdout $stderr",
		qr/^$problem\|4 .*WARNING: .*does not reach the shards/,
		"$change is not silent");
}
is( sql(q{BEGIN; SET client_min_messages = error; ALTER TABLE orders RENAME customer TO buyer;
		SELECT hash_key FROM relations WHERE name = 'orders'}),
	'{buyer}',
	'the catalog follows a renamed key');
is( sql(q{BEGIN; ALTER TABLE orders RENAME TO "Old"; ALTER TABLE customers RENAME TO orders;
		SELECT name, source_table FROM relations ORDER BY relation_id}),
	qq{orders|orders\nOld|"Old"},
	'and renamed tables');

like(
	messages('BEGIN; ALTER TABLE orders DETACH PARTITION ' . $fourth),
	qr/WARNING: .*no longer has the partitions/,
	'nor is DETACH');
like(
	messages('BEGIN; DROP SERVER n2 CASCADE'),
	qr/WARNING: .*table "public.orders" no longer has the rows of 2 of its shards/,
	'nor is dropping partitions');
unlike(messages('BEGIN; DROP TABLE orders'),
	qr/WARNING/, 'unless their table goes too');
is( sql(q{BEGIN; CREATE ROLE heir; ALTER TABLE orders OWNER TO heir;
		SELECT count(*) FROM pg_class WHERE relowner = 'heir'::regrole AND relkind = 'f'}
	),
	4,
	'a new owner gets the partitions too');

# check_shards

on_node('n2', "ALTER TABLE $fourth RENAME TO hidden");
is( sql("$problems; SELECT * FROM clean_up_shards()"),
	'missing shard|1',
	'a renamed shard is missing, and is not cleaned up');
on_node('n2', 'ALTER TABLE hidden RENAME TO ' . ($fourth =~ s/^public.//r));
on_node(
	'n2', "ALTER TABLE $fourth DROP CONSTRAINT row_stays_in_its_bucket;
	INSERT INTO $fourth (customer, id) VALUES (NULL, 0)");
is(sql($problems), 'stray row|1', 'a row in the wrong bucket');
on_node('n2', "DELETE FROM $fourth WHERE id = 0");
is( sql("BEGIN; SELECT move_replica('orders', 0, 'n1', 'n2') \\gset\n$problems"
	),
	"missing partition|1\nunrecorded shard|1",
	'a move that was only recorded');
is( sql("BEGIN; ALTER SERVER n2 OPTIONS (SET dbname 'gone'); $problems"),
	'unreadable shard|4',
	'a node that does not answer');

# move_bucket

my $keys =
  q{SELECT sum(result::int) FROM run_on_shards('SELECT count(*) FROM pg_constraint
	WHERE contype = ''f'' AND conrelid = (SELECT tableoid FROM {orders} LIMIT 1)')};
sql(q{SELECT run_on_shards('ALTER TABLE {orders} ADD FOREIGN KEY (customer) REFERENCES {customers}')}
);
my ($customer, $elsewhere) =
  map { sql('SELECT min(customer) FROM ' . path_of('customers', $_)) } 0, 1;
my ($mover, $reader, $writer) =
  map { $coordinator->background_psql('postgres') } 1 .. 3;

$reader->query_safe("BEGIN; $count WHERE customer = $elsewhere");
$writer->query_safe(
	"PREPARE mark AS UPDATE orders SET total = total + 1; EXECUTE mark");
$mover->query_safe(q{BEGIN; SELECT move_bucket('customers', 0, 'n2')});
is(sql("$count; INSERT INTO orders (customer) VALUES ($elsewhere)"),
	3000, 'during a move, reads and other buckets go on');
$writer->query_until(qr/sent/, "\\echo sent\nEXECUTE mark;\n");
await('SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
$mover->query_safe('COMMIT');
is($writer->query_safe('SELECT min(total), max(total) FROM orders'),
	'7|7', 'a write waits, and then reaches the new node');
is($reader->query_safe("$count WHERE customer = $customer"),
	30, 'an older snapshot on the target sees the moved rows');
is(places('orders'), 'n2 n2 n1 n2', 'colocated tables move along');
is(sql("$keys; $problems"), 4, 'with the foreign keys between them');
like(
	messages('SELECT * FROM clean_up_shards()'),
	qr/keeping the old copy of shard public.orders/,
	'an open reader keeps the source');
$reader->query_safe('COMMIT');
like(
	messages(q{SELECT move_bucket('orders', 0, 'n2')}),
	qr/already on node/,
	'a move can be repeated');
refused(
	q{BEGIN; SELECT move_bucket('orders', 0, 'n1'); SELECT move_bucket('orders', 0, 'n2')},
	'55006',
	'old shard is needed',
	'a transaction cannot drop what its rollback needs');
refused(q{BEGIN; DROP TABLE orders; SELECT clean_up_shards()},
	'25001', 'has written', 'not by cleaning up either');
is( sql("SELECT move_bucket('orders', 0, 'n1'); $count; SELECT node FROM clean_up_shards()"
	),
	"\n3001\nn2\nn2",
	'a bucket can go back over its old copy');

# The writer holds the second table, and wants the first.
$writer->query_safe("BEGIN; INSERT INTO orders (customer) VALUES ($customer)");
$mover->query_until(qr/sent/,
	"\\echo sent\nSELECT move_bucket('orders', 0, 'n2');\n");
await('SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
$writer->query_safe(
	"UPDATE customers SET customer = customer WHERE customer = $customer; COMMIT"
);
$mover->query_safe('');
is(sql($count), 3002, 'a move deadlocks with no writer');
$_->quit for $mover, $reader, $writer;

refused(q{SELECT move_bucket('orders', 4, 'n1')},
	'22023', 'no bucket 4', 'a wrong bucket');
refused(
	q{BEGIN; SELECT add_standby('s', 'n2', 'n1'); SELECT move_bucket('orders', 0, 's')},
	'55000',
	'cannot take shards',
	'a standby');
sql(q{SELECT clean_up_shards()});
my ($host, $port) = ($coordinator->host, $coordinator->port);
sql(<<~"SQL");
	CREATE SERVER alias FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '$host', port '$port', dbname 'n2');
	CREATE USER MAPPING FOR CURRENT_USER SERVER alias;
	SELECT add_node('alias', server => 'alias');
	SQL
refused(
	q{SELECT move_bucket('orders', 0, 'alias')},
	'42P07',
	'already has a table',
	'a second name for the same database');
is( sql(q{SELECT * FROM clean_up_shards(); DELETE FROM nodes WHERE name = 'alias'}
	),
	'',
	'has no leftovers');
on_node('n2', "CREATE VIEW watcher AS TABLE $fourth");
refused(
	q{SELECT move_bucket('orders', 3, 'n1')},
	'0A000',
	'view public.watcher',
	'a view on the node');
on_node('n2', 'DROP VIEW watcher');
refused(
	"BEGIN; CREATE FOREIGN TABLE twin (customer int) SERVER n2 OPTIONS (table_name '"
	  . ($fourth =~ s/^public.//r) . "');
	SELECT move_bucket('orders', 3, 'n1')",
	'0A000',
	'public.twin would go on using the old copy',
	'another foreign table of the shard');

# A table that was sharded by hand, with other names on the nodes

on_node('n1', "CREATE TABLE visits_$_ (note text, who int PRIMARY KEY)")
  for 0, 1;
sql(<<~'SQL');
	CREATE TABLE visits (visitor int NOT NULL, note text) PARTITION BY HASH (visitor);
	SELECT format('CREATE FOREIGN TABLE visits_%s PARTITION OF visits FOR VALUES WITH (MODULUS 2, REMAINDER %1$s) SERVER n1;
				   ALTER TABLE visits_%1$s ALTER visitor OPTIONS (column_name ''who'')', b) FROM generate_series(0, 1) b \gexec
	SELECT import_partitioned_table('visits');
	SELECT load_shards('visits', 'SELECT generate_series(1, 100)');
	SQL
refused(
	q{SELECT run_on_shards('SELECT FROM {visits}, {orders}')},
	'22023',
	'not colocated',
	'other buckets');

# rebalance

add_node('n3');
add_node('n4');
refused(
	'BEGIN; CALL rebalance()', '2D000',
	'', 'rebalance must be able to commit');
$writer = $coordinator->background_psql('postgres');
$writer->query_safe('BEGIN; DELETE FROM orders WHERE day IS NULL');
refused(q{SET statement_timeout = '1s'; CALL rebalance()},
	'57014', '', 'it can be canceled');
$writer->query_safe('ROLLBACK');
$writer->quit;
like(
	messages(q{SET search_path = ''; CALL scheduler.rebalance()}),
	qr/moved bucket .*\((\d) of \1\)/,
	'rebalance reports its moves');
is(join(' ', sort split / /, places('orders')),
	'n1 n2 n3 n4', 'and fills the new nodes');
is(sql("SELECT * FROM rebalance_plan(); $problems"),
	'', 'which leaves nothing to do');
like(
	messages(q{SELECT remove_node('n1')}),
	qr/HINT: .*call rebalance/,
	'a node with shards must be drained');
sql(q{SELECT set_node_state('n1', 'draining'); CALL rebalance(); SELECT clean_up_shards(); SELECT remove_node('n1')}
);
is(on_node('n1', 'SELECT relname FROM pg_stat_user_tables ORDER BY 1'),
	"visits_0\nvisits_1", 'a drained node keeps only what others made');
is(sql(<<~'SQL'), "200\n3002", 'run sees every row, old and new');
	INSERT INTO visits SELECT generate_series(101, 200);
	SELECT sum(n) FROM run('SELECT count(*) FROM {visits}') r(n bigint);
	SELECT sum(n) FROM run('SELECT count(*) FROM {orders} JOIN {customers} USING (customer)') r(n bigint);
	SQL
is( sql(q{SELECT import_partitioned_table('visits', 'again') \gset
		SELECT count(DISTINCT colocation_group) FROM relations WHERE source_table = 'visits'::regclass}
	),
	1,
	'a moved group is named as an import would name it');
is(sql("TRUNCATE orders; $count; $problems"), 0, 'TRUNCATE reaches the shards');

done_testing();
