# Ordinary SQL on sharded tables: where it is distributed, and what it returns.
use strict;
use warnings;

use JSON::PP qw(decode_json);
use LoopbackCluster qw(start_loopback_cluster);
use Test::More;

my $node = start_loopback_cluster();
my $setup =
	'SET search_path = sharded, public; SET scheduler.distribute = strict;'
  . "SET statement_timeout = '60s';";

# The rows that the statements print, and then any message.
sub sql
{
	my ($statements) = @_;
	my (undef, $stdout, $stderr) =
	  $node->psql('postgres', $setup . $statements);
	return $stdout . $stderr;
}

# Tests that a query gives one server's rows, by exactly the rules named.
sub agrees
{
	my ($query, $rules) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $ordered = $query =~ /ORDER BY [^()]*$/ ? 'true' : 'false';
	return is(
		sql("SELECT verdict(q, $ordered), array_to_string(ARRAY(SELECT rules(q)), ', ') "
			  . "FROM (SELECT \$q\$$query\$q\$) query(q)"),
		"same|$rules",
		$query =~ s/\s+/ /gr);
}

$node->safe_psql('postgres', '\i test/shop.sql');

note 'joins';
agrees('SELECT name, total FROM orders JOIN customers USING (customer_id)',
	'colocated join');
agrees(
	'SELECT id, region FROM orders JOIN regions ON status = region_id AND region_id < 2',
	'broadcast join');
agrees('SELECT id, name FROM orders JOIN customers c ON status = c.customer_id',
	'broadcast join');
agrees(
	'SELECT count(*) FROM orders JOIN customers c ON orders.customer_id = c.customer_id::numeric',
	'broadcast join, partial grouping');
agrees(
	'SELECT region, count(id) FROM regions LEFT JOIN orders ON region_id = customer_id + 0 AND id < 9 GROUP BY 1',
	'');
agrees(
	'SELECT o.customer_id, count(*) FROM customers c LEFT JOIN orders o '
	  . 'ON o.customer_id = c.customer_id AND id < 5 GROUP BY 1',
	'colocated join');
agrees(
	'SELECT count(*) FROM orders FULL JOIN customers USING (customer_id) GROUP BY customer_id % 2',
	'colocated join');
agrees(
	'SELECT count(*) FROM events e FULL JOIN orders o ON e.id > o.id WHERE e.kind IN (SELECT status FROM orders o2 WHERE o2.id = 1) AND o.id > 9',
	'floor');

note 'subqueries';
agrees(
	'SELECT name FROM customers c WHERE NOT EXISTS (SELECT FROM orders WHERE customer_id = c.customer_id)',
	'colocated join, subquery as semi or anti join');
agrees(
	'SELECT count(*) FROM customers WHERE customer_id NOT IN (SELECT customer_id FROM orders)',
	'broadcast subquery, partial grouping');
agrees(
	'SELECT name, (SELECT count(*) + 1 FROM orders WHERE customer_id = c.customer_id HAVING count(*) < 25) '
	  . 'FROM customers c',
	'aggregate subquery as join, colocated grouping, colocated join');
agrees(
	'SELECT name, (SELECT id FROM orders WHERE customer_id = c.customer_id ORDER BY id LIMIT 1) FROM customers c',
	'colocated subquery');
agrees(
	'WITH s AS (SELECT status, sum(total) t FROM orders GROUP BY 1) '
	  . 'SELECT * FROM s WHERE t = (SELECT max(t) FROM s)',
	'WITH query computed once, partial grouping');
like(
	sql('SELECT (SELECT id FROM orders)'),
	qr/more than one row/,
	'a subquery of many rows fails');
agrees(
	'SELECT id, (SELECT name FROM customers WHERE customer_id = status) FROM orders WHERE id < 9',
	'colocated subquery, outer rows shuffled to subquery');
agrees(
	'SELECT name, o.* FROM customers c, LATERAL '
	  . '(SELECT id, note FROM orders WHERE status = c.customer_id ORDER BY total, id LIMIT 2) o',
	'shuffle join, subquery reads arrays of matches');
like(
	sql('SELECT (SELECT id FROM orders WHERE status = c.customer_id) FROM customers c'
	),
	qr/more than one row/,
	'several matches fail');
agrees(
	'SELECT CASE WHEN status > 0 THEN (SELECT count(*) FROM customers WHERE customer_id = 12 / status) END FROM orders',
	'aggregate subquery as join, broadcast join, colocated grouping');
is( sql('SELECT id, (SELECT count(*) FROM customers WHERE customer_id = id - 948) '
		  . 'FROM (SELECT id FROM orders ORDER BY id DESC LIMIT 4) s'),
	"1000|0\n999|0\n998|1\n997|1",
	'a subquery keeps the order of its outer rows');
agrees(
	'SELECT c.name, o.note FROM customers c LEFT JOIN orders o ON o.id = c.customer_id WHERE name < \'c11\'',
	'broadcast join, shuffle join, small side filters large');
my $several = '(SELECT id FROM orders WHERE customer_id = c.customer_id)';
agrees(
	"SELECT CASE WHEN customer_id >= 40 THEN $several END FROM customers c ORDER BY name",
	'colocated subquery');
agrees(
	"SELECT CASE local_only(1) WHEN 1 THEN age ELSE coalesce(age, $several) END FROM customers c",
	'colocated grouping, subquery reads arrays of matches');
agrees("SELECT coalesce(customer_id, $several) FROM customers c ORDER BY name",
	'colocated subquery');
agrees(
	'SELECT (ARRAY(SELECT id || repeat(note, 300) FROM orders ORDER BY id))[customer_id * 20] FROM customers',
	'');
agrees(
	'SELECT (SELECT region || id FROM regions WHERE region_id = status GROUP BY region_id) FROM orders',
	'');

note 'aggregates keep their types and scales';
agrees(
	'SELECT avg(id), avg(status), avg(total), avg(status::real), avg(placed - date \'2020-01-01\'), '
	  . 'sum(status), sum(id), sum(total), min(note), bool_or(id > 7), pg_typeof(sum(status)) FROM orders',
	'partial grouping');
agrees(
	'SELECT count(*), sum(total), avg(total) FROM orders WHERE customer_id = 1 AND customer_id = 2',
	'partial grouping');
agrees("SELECT count(DISTINCT customer_id), $_", 'partial grouping')
  for 'count(DISTINCT placed), sum(total) FROM orders',
  'placed FROM orders GROUP BY placed';
agrees(
	'SELECT count(DISTINCT customer_id) FROM orders GROUP BY ROLLUP (placed)',
	'partial grouping sets');
agrees(
	'SELECT count(DISTINCT 12 / status) FILTER (WHERE status > 0) FROM orders',
	'');
agrees(
	'SELECT status, grouping(status), count(*) FROM orders GROUP BY ROLLUP (status) HAVING status IS NULL',
	'partial grouping sets');
agrees(
	'SELECT region, count(*) FROM regions r JOIN orders ON status = region_id GROUP BY r.region_id',
	'broadcast join, partial grouping');
agrees(
	'SELECT a, b FROM (SELECT status a, status b FROM orders GROUP BY status) s GROUP BY ROLLUP (a, b)',
	'partial grouping');
agrees('SELECT 1 FROM orders HAVING true', '');
agrees(
	'SELECT id, rank() OVER (PARTITION BY customer_id ORDER BY total) FROM orders',
	'colocated window');
agrees(
	'SELECT customer_id FROM customers EXCEPT SELECT customer_id FROM customers WHERE name < \'c2\'',
	'colocated set operation');
agrees(
	'SELECT count(*) FROM (SELECT FROM orders UNION ALL SELECT FROM customers) u',
	'colocated UNION ALL, partial grouping');
agrees(
	'SELECT id FROM orders ORDER BY total, id LIMIT 9223372036854775807 OFFSET 990',
	'limit in each instance');

note 'what stays on the coordinator, and other kinds of table';
agrees(
	'SELECT mood, count(*) FROM customers WHERE mood > \'sad\' GROUP BY 1 ORDER BY 1',
	'');
agrees(
	'SELECT max(age), count(*) FROM customers WHERE age > 30 AND mood IS NOT NULL',
	'partial grouping');
agrees('SELECT count(*) FROM orders WHERE local_only(status) = 1', '');
agrees('SELECT count(*) FROM orders WHERE note <> \'"{#1}"  $1 {orders} \\\'',
	'partial grouping');
agrees(
	qq{WITH w("$_") AS MATERIALIZED (SELECT id FROM orders) SELECT * FROM w JOIN customers ON "$_" = customer_id AND "$_" = 3},
	'WITH query computed once, shuffle join') for '{#1}', '""{#1}"" ';
agrees(
	q{SELECT count(*) FROM (SELECT note FROM orders UNION ALL SELECT name COLLATE "C" FROM customers) u WHERE note < 'c'},
	'');
agrees(
	q{SELECT ev_action, id FROM orders JOIN pg_rewrite ON status = length(rulename) - 4 AND ev_class = 'pg_roles'::regclass},
	'');
agrees('SELECT c FROM customers c WHERE customer_id < 3', 'floor');
agrees(
	'WITH RECURSIVE r(n) AS (SELECT 1::bigint UNION SELECT id + 1 FROM r JOIN orders ON id = n WHERE n < 4) TABLE r',
	'floor');
agrees(
	'SELECT n, (SELECT count(o) FROM orders o WHERE customer_id = n) FROM generate_series(1, 4) n',
	'floor');
agrees(
	'SELECT kind, count(*) FROM events WHERE day >= \'2020-02-01\' GROUP BY 1',
	'partial grouping');
is( sql('SELECT count(DISTINCT r) > 900 FROM (SELECT random() r FROM orders) s'
	),
	't',
	'a volatile function runs for each row');
is( sql('SELECT count(DISTINCT t), min(t) = now() FROM (SELECT now() t, id FROM orders LIMIT 999) s'
	),
	'1|t',
	'now() is the coordinator\'s');
is( sql(q{SET timezone = 'Asia/Tokyo'; SELECT verdict($$SELECT date_trunc('day', placed::timestamptz - interval '1 hour'), count(*) FROM orders GROUP BY 1$$)}
	),
	'same',
	'nodes work in the caller\'s time zone');

note 'an extension that the nodes have';
sql('CREATE EXTENSION citext SCHEMA public;' . join '',
	map { "ALTER SERVER n$_ OPTIONS (ADD extensions 'citext');" } 1 .. 3);
agrees(q{SELECT count(*) FROM customers WHERE name::citext = 'C1'},
	'partial grouping');
agrees("SELECT count(*) FROM customers WHERE $_", '')
  for q{name::citext IS DISTINCT FROM 'C1'},
  q{nullif(name::citext, 'C1') IS NULL},
  q{CASE name::citext WHEN 'C1' THEN true END},
  q{(customer_id, name::citext) NOT IN (SELECT 1, 'C1'::citext)};

note 'pruning';
my %shards_read = (
	'orders WHERE customer_id = 7' => '1 of 4',
	'orders WHERE customer_id = 7 OR id = 1' => '4 of 4',
	'orders WHERE customer_id IN (7, 7, NULL)' => '1 of 4',
	'orders JOIN customers c USING (customer_id) WHERE c.customer_id = 7' =>
	  '1 of 4,1 of 4',
	q{events WHERE day < '2020-02-01'} => '2 of 4',
	q{events WHERE day < '2020-02-01' AND id = 1} => '1 of 4');

for my $from (sort keys %shards_read)
{
	is(join(',', sql("EXPLAIN SELECT * FROM $from") =~ /(\d of \d) shards/g),
		$shards_read{$from}, $from);
}

note 'kinds of statement';
my $lookup =
  'PREPARE q(int) AS SELECT count(*), min(id) FROM orders WHERE customer_id = $1;'
  . 'SET plan_cache_mode = force_generic_plan;';
is(sql("$lookup EXECUTE q(7); EXECUTE q(8); EXECUTE q(NULL)"),
	"25|7\n25|8\n0|", 'a generic plan');
like(
	sql("$lookup EXPLAIN EXECUTE q(7)"),
	qr/1 of 4 shards/,
	'it is pruned when it runs');
is( sql(
		<<~'SQL'), "1\n2\n1\n1000", 'a scrolling cursor that outlives its transaction');
	BEGIN; DECLARE c SCROLL CURSOR WITH HOLD FOR SELECT id FROM orders ORDER BY id;
	FETCH 2 c; FETCH PRIOR c; COMMIT; FETCH LAST c;
	SQL
is( sql(
		<<~'SQL'), "numeric(8,2)\n1000\n5\n5\n5", 'CREATE TABLE AS, INSERT, materialized views and COPY');
	CREATE TEMP TABLE t AS SELECT total FROM orders LIMIT 0;
	SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum = 1;
	INSERT INTO t SELECT total FROM orders; SELECT count(*) FROM t;
	CREATE MATERIALIZED VIEW m AS SELECT count(DISTINCT status) FROM orders; TABLE m;
	REFRESH MATERIALIZED VIEW m; TABLE m; DROP MATERIALIZED VIEW m;
	COPY (SELECT count(DISTINCT status) FROM orders) TO STDOUT;
	SQL
like(sql(<<~'SQL'), qr/Distributed/, 'a table inside an inlined function');
	CREATE FUNCTION pg_temp.f() RETURNS SETOF orders STABLE LANGUAGE sql AS 'TABLE orders';
	EXPLAIN SELECT * FROM pg_temp.f();
	SQL

for my $protocol (qw(extended prepared))
{
	$node->pgbench(
		"-n -t 20 -c 2 -M $protocol",
		0, [qr{processed: 40/40}], [qr/^$/],
		"bound parameters, $protocol",
		{ "131_$protocol" => <<~'SQL' });
		\set c random(1, 39)
		SELECT 1 / (count(*) = 25 AND min(id) = :c)::int FROM sharded.orders WHERE customer_id = :c
		SQL
}

note 'what is left to postgres_fdw';
my $write = 'INSERT INTO orders (id, customer_id) VALUES (0, 7)';
my %reasons = (
	'SELECT id FROM orders FOR UPDATE' => 'locks or changes rows',
	'SELECT tableoid FROM orders' => 'reads a system column',
	'BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE orders' => 'REPEATABLE READ',
	"BEGIN; $write; TABLE customers" => 'has written',
	'BEGIN; TRUNCATE orders; TABLE orders' => 'has written',
	"BEGIN; COPY orders (id) FROM STDIN;\n0\n\\.\nTABLE orders" => 'has written'
);
like(sql($_), qr/cannot distribute .*$reasons{$_}/, "strict: $reasons{$_}")
  for sort keys %reasons;
like(
	sql('SET scheduler.distribute = on; EXPLAIN ANALYZE SELECT id FROM orders WHERE id = 1 FOR UPDATE'
	),
	qr/Reason: postgres_fdw reads "orders", since the query locks/,
	'EXPLAIN says why');
is( sql('BEGIN; UPDATE orders SET note = note WHERE id = 1 RETURNING id; ROLLBACK'
	),
	1,
	'strict allows writes');

note 'parallel queries, and concurrent updates';
my $parallel =
	'SET scheduler.distribute = on; SET min_parallel_table_scan_size = 0;'
  . 'SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;';
is( sql("$parallel BEGIN; $write; SELECT count(*), (SELECT count(*) FROM orders) FROM whole.orders; ROLLBACK"
	),
	'1000|1001',
	'a worker keeps to its part of the plan');
is( sql($parallel
		  . <<~'SQL'), "50\n50", 'a cached plan is not distributed within a parallel query');
	CREATE FUNCTION pg_temp.f(bigint) RETURNS bigint STABLE PARALLEL RESTRICTED LANGUAGE plpgsql
		AS 'BEGIN RETURN (SELECT count(*) FROM customers); END';
	SELECT pg_temp.f(1); SELECT pg_temp.f(id) FROM whole.orders WHERE id = 1;
	SQL

# The updater waits for the row, then checks it again with a second set of scans.
sql('CREATE TABLE tallies AS SELECT i AS id, 0::bigint AS n FROM generate_series(1, 3) i'
);
for my $count ('count(*)', 'count(o)')
{
	my $rival = $node->background_psql('postgres');
	my $updater = $node->background_psql('postgres');
	$rival->query_safe('BEGIN; UPDATE sharded.tallies SET n = 0 WHERE id = 2');
	$updater->query_until(qr/started/, $setup . <<~"SQL");
		\\echo started
		UPDATE tallies t SET n = (SELECT $count FROM orders o WHERE customer_id = t.id)
		WHERE id NOT IN (SELECT status + 3 FROM orders);
		SQL
	$node->poll_query_until('postgres',
		'SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
	$rival->query_safe('COMMIT');
	is($updater->query_safe('SELECT n FROM tallies ORDER BY id'),
		"25\n25\n0", "a row that changes meanwhile: $count");
	$_->quit for $rival, $updater;
}

note 'cached plans';
my $cached = "SET scheduler.distribute = on; $lookup";
is( sql("$cached EXECUTE q(7); BEGIN; $write; EXECUTE q(7); ROLLBACK; EXECUTE q(7)"
	),
	"25|7\n26|0\n25|7",
	'a transaction sees its own writes');
like(
	sql("$cached BEGIN; $write; EXECUTE q(7); ROLLBACK; EXPLAIN EXECUTE q(7)"),
	qr/Fragment 1/,
	'a plan made after a write is not kept');
unlike(
	sql("$cached EXECUTE q(7); SET scheduler.distribute = off; EXPLAIN EXECUTE q(7)"
	),
	qr/Distributed/,
	'a plan follows the setting');
like(
	sql(
		<<~'SQL'), qr/\A60\n120\n.*since its partitions have changed.*Fragment 1.*\n120\n60\z/s, 'and the partitions');
	SET scheduler.distribute = on;
	PREPARE q AS SELECT count(*) FROM events; EXECUTE q;
	CREATE FOREIGN TABLE more PARTITION OF events DEFAULT SERVER n1 OPTIONS (schema_name 'whole', table_name 'events');
	EXECUTE q; EXPLAIN EXECUTE q;
	DO 'BEGIN PERFORM scheduler.import_partitioned_table(''events''); END';
	EXPLAIN EXECUTE q; EXECUTE q;
	DROP FOREIGN TABLE more; EXECUTE q;
	DO 'BEGIN PERFORM scheduler.import_partitioned_table(''events''); END';
	SQL

note 'privileges';
my $owner = $node->safe_psql('postgres', 'SELECT current_user');
sql(<<~"SQL" . join '', map { <<~"MAPPING" } 1 .. 3);
	CREATE ROLE clerk; CREATE ROLE guest; GRANT USAGE ON SCHEMA sharded TO clerk, guest;
	GRANT SELECT (id, status, customer_id, total) ON orders TO clerk;
	CREATE VIEW summary AS SELECT region, count(*) FROM orders JOIN regions ON status = region_id GROUP BY 1;
	CREATE VIEW few WITH (security_barrier) AS SELECT id FROM orders WHERE md5(note) <> '' AND id + 0 > 998;
	GRANT SELECT ON summary, few TO clerk, guest;
	SQL
	CREATE USER MAPPING FOR clerk SERVER n$_ OPTIONS (user '$owner', password_required 'false');
	MAPPING
is(sql('SET ROLE clerk; SELECT count(id) FROM orders'),
	1000, 'no grant on the catalog or servers is needed');
like(sql("SET ROLE clerk; $_"), qr/permission denied for table/, "denied: $_")
  for 'SELECT max(note) FROM orders', 'SELECT count(*) FROM customers',
  'SELECT count(*) FROM orders JOIN regions ON status = region_id',
  'SELECT o FROM orders o',
  'EXPLAIN SELECT note FROM orders WHERE false';
is(sql('SET ROLE guest; SELECT sum(count) FROM summary'),
	1000, 'a view reads as its owner, with that mapping');
is(sql(<<~'SQL'), 'sad', 'its reader needs no right to the schema of a type');
	BEGIN; CREATE SCHEMA hidden; ALTER TYPE mood SET SCHEMA hidden;
	CREATE VIEW first AS SELECT mood FROM customers WHERE customer_id = 1; GRANT SELECT ON first TO guest;
	SET ROLE guest; TABLE first; ROLLBACK;
	SQL
is(sql('SET ROLE clerk; SELECT count(*) FROM few JOIN orders USING (id)'),
	2, 'two users in one query');
like(
	sql('REVOKE ALL ON summary FROM guest; SET ROLE guest; TABLE summary'),
	qr/permission denied for view/,
	'the view itself is checked');
is(sql("SET ROLE guest; SELECT count($_) FROM few WHERE 1 / (id - 5) = 0"),
	2, "a security barrier: count($_)")
  for 'id', 'few';
sql(<<~'SQL');
	ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
	CREATE POLICY own ON orders USING (status + 0 + 0 + 0 = current_setting('shop.status')::int);
	SQL
is( sql("SET ROLE clerk; SET shop.status = 2; SELECT count(*) $_ FROM orders WHERE 1 / (status - 1) = 1"
	),
	$_ ? '200|1' : 200,
	"row security $_") for '', ', generate_series(1, 1)';
is( sql("$lookup EXECUTE q(7); SET ROLE clerk; SET shop.status = 3; EXECUTE q(7)"
	),
	"25|7\n0|",
	'a cached plan follows the role');

note 'EXPLAIN and plan_query';
my $report =
  'SELECT region, count(*) FROM orders JOIN regions ON status = region_id GROUP BY 1';
my $plan = decode_json(sql("EXPLAIN (ANALYZE, VERBOSE, FORMAT JSON) $report"))
  ->[0]{Plan};
$plan = $plan->{Plans}[0] until $plan->{Fragments};
my ($scan, $local) = @{ $plan->{Fragments} };
is_deeply($scan->{Nodes}, [qw(n1 n2 n3)], 'nodes');
like($scan->{Exchanges}[0], qr/broadcast from fragment 2/, 'exchanges');
like($local->{SQL}, qr/FROM sharded.regions/, 'SQL');
is($local->{Instances}[0]{Rows}, 5, 'rows of an instance');
like(sql("EXPLAIN (ANALYZE, FORMAT $_) $report"),
	qr/Fragment.*Instance/s, "format $_")
  for qw(TEXT XML YAML);

for my $query ($report,
	'WITH s AS MATERIALIZED (SELECT note, id FROM orders WHERE customer_id = 3 AND placed < now()) '
	. 'SELECT max(a.note), count(*) FROM s a JOIN s b USING (id)')
{
	is( sql("SELECT * FROM scheduler.run_plan(scheduler.plan_query('$query')) r(a text, b bigint) ORDER BY 1"
		),
		sql("SET search_path = whole; $query ORDER BY 1"),
		'run_plan runs the plan');
}
like(
	sql("SELECT scheduler.plan_query('$_')"),
	qr/must be one SELECT/,
	"plan_query refuses: $_"
) for '', 'SELECT 1; SELECT 2', 'DELETE FROM orders', 'SELECT 1 INTO t';
like(
	sql("GRANT USAGE ON SCHEMA scheduler TO clerk; SET ROLE clerk; SELECT scheduler.plan_query('TABLE customers')"
	),
	qr/permission denied for table customers/,
	'plan_query checks privileges');

note 'a dead node does not stop planning';
like(sql(<<~'SQL'), qr/Distributed/, 'under use_remote_estimate');
	BEGIN; ALTER SERVER n1 OPTIONS (SET dbname 'absent', ADD use_remote_estimate 'true');
	EXPLAIN SELECT o FROM orders o; ROLLBACK;
	SQL

note 'turning it on and off';
my $settings = 'SELECT setconfig FROM pg_db_role_setting';
is( sql(
		<<~"SQL"), qq({"session_preload_libraries=auto_explain, scheduler",scheduler.distribute=on}), 'other libraries stay');
	ALTER DATABASE postgres SET session_preload_libraries = auto_explain;
	SELECT scheduler.enable_distribution(), scheduler.enable_distribution() \\gset
	$settings
	SQL
is( sql("SELECT scheduler.disable_distribution() \\gset\n$settings"),
	'{session_preload_libraries=auto_explain}',
	'and ours goes');
like(
	sql("LOAD 'scheduler'; SET client_min_messages = error; DROP EXTENSION scheduler CASCADE; EXPLAIN TABLE customers"
	),
	qr/Foreign Scan/,
	'without the extension, the hook does nothing');

done_testing();
