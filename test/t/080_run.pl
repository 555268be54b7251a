# What run() returns, and what it refuses, while every node is well.
use strict;
use warnings;

use ShardedCluster qw(start_sharded_cluster fails_with);
use Test::More;

my ($coordinator, @nodes) = start_sharded_cluster();

sub sql { return $coordinator->safe_psql('postgres', $_[0]); }

sub on_nodes
{
	my ($sql) = @_;
	$_->safe_psql('postgres', $sql) for @nodes;
	return;
}

# The sum of a query's one column over all buckets.
sub total
{
	my ($query, $params) = @_;
	$params //= q{'{}'};
	return
	  "SELECT sum(n) FROM run(\$q\$$query\$q\$, params => $params) AS part(n numeric)";
}

my $joined = sql(<<~'SQL');
	SELECT region, count(*), sum(total) FROM whole.orders
	JOIN whole.customers USING (customer_id) JOIN whole.regions USING (region_id)
	GROUP BY 1 ORDER BY 1
	SQL
for my $policy (qw(balanced starrocks presto))
{
	is( sql(
			<<~"SQL"), $joined, "a colocated join equals the local one under $policy");
		SELECT region, sum(n), sum(total) FROM run(\$\$
			SELECT region, count(*), sum(total) FROM {orders}
			JOIN {customers} USING (customer_id) JOIN {regions} USING (region_id)
			GROUP BY region\$\$, '{"policy": "$policy"}') AS part(region text, n bigint, total numeric)
		GROUP BY 1 ORDER BY 1
		SQL
}
is(sql(total('SELECT count(*) FROM {regions}')),
	5, 'a query of replicated relations runs once');
is( sql(q{SELECT count(*), count(DISTINCT node) FROM run($$
		SELECT current_setting('cluster_name') FROM {orders} LIMIT 1$$) AS part(node text)}
	),
	'12|3',
	'each bucket runs once, and every node works');

is( sql(
		<<~'SQL'), '180000|n1 n2', 'a bucket runs only where the replicated relations are too');
	BEGIN;
	UPDATE replicas SET healthy = false FROM relations r
	WHERE r.relation_id = replicas.relation_id AND name = 'regions' AND node_id = 3;
	SELECT sum(n), string_agg(DISTINCT node, ' ') FROM run($$
		SELECT count(*), current_setting('cluster_name') FROM {regions}, {orders}$$) AS part(n int, node text)
	SQL

# Connections
my $sessions =
  q{run('SELECT pg_backend_pid() FROM {orders} LIMIT 1', '%s') AS part(pid int)};
my $distinct = "SELECT count(DISTINCT pid) FROM $sessions";
is(sql(sprintf $distinct, '{}'),
	3, 'a node of unknown size gets one connection');
is(sql('BEGIN; UPDATE nodes SET cores = 2;' . sprintf $distinct, '{}'),
	6, 'or else one a core');
is(sql(sprintf $distinct, '{"connections_per_node": 4}'),
	12, 'or as many as the option says');
my $twice =
  sprintf "CREATE TEMP TABLE seen AS SELECT pid FROM $sessions; %%s;"
  . "SELECT count(*) FROM (SELECT pid FROM seen UNION SELECT pid FROM $sessions) pids",
  '{}', '{}';
is(sql(sprintf $twice, ''), 3, 'connections are kept between calls');
is(sql(sprintf $twice, q{ALTER SERVER n1 OPTIONS (keep_connections 'true')}),
	6, 'until a server is altered');
sql(q{ALTER SERVER n1 OPTIONS (SET keep_connections 'false')});
is( sql(q{SELECT count(DISTINCT pid) FROM generate_series(1, 3) i, run('SELECT pg_backend_pid() FROM {regions}',
		jsonb_build_object('seed', i, 'exclude', '{n2,n3}'::text[])) AS part(pid int)}
	),
	3,
	'or if it says not to keep them');
sql('ALTER SERVER n1 OPTIONS (DROP keep_connections)');
is(sql(<<~'SQL'), 'renamed', 'or if it is altered during a call');
	BEGIN;
	CREATE FUNCTION alter_server() RETURNS boolean LANGUAGE sql AS $$
		ALTER SERVER n1 OPTIONS (SET application_name 'renamed'); SELECT true $$;
	CREATE DOMAIN altering AS int CHECK (VALUE <> 0 OR alter_server());
	ALTER SERVER n1 OPTIONS (application_name 'original');
	SELECT FROM run($$SELECT (tableoid::regclass::text <> 'orders_0')::int FROM {orders} LIMIT 1$$,
		'{"exclude": ["n2"]}') AS part(n altering);
	SELECT * FROM run($$SELECT current_setting('application_name') FROM {regions} LIMIT 1$$,
		'{"exclude": ["n2", "n3"]}') AS part(name text);
	SQL

# Placeholders
for my $query (
	'SELECT count(orders.id) FROM {orders}',
	'SELECT count({orders}.id) FROM{ orders }WHERE true;',
	'SELECT count(o.id) FROM {ORDERS} o',
	'SELECT count(name.id) FROM {"orders"} name',
	'SELECT count("O".id) FROM {orders}"O"',
	'SELECT count(o.a) FROM {orders} /* alias: */ AS o(a)',
	'WITH o AS (TABLE {orders}) SELECT count(*) FROM o',
	'SELECT count(*) FROM {orders} a JOIN {orders} b USING (id, customer_id)',
	"SELECT count(*) -- {it's}\r\nFROM /* {a} /* {b} */ {c} */ {orders}",
	q{SELECT count(*) AS "{a}" FROM {orders} WHERE '{b}'';' || E'\'{c}' || $$ {d}' $$ || $x$ $$ {e} $x$ <> '\'}
  )
{
	is(sql(total($query)), 36000, 'reads every row: ' . $query =~ s/\s+/ /gr);
}

# Odd names stay text, wherever they are.
on_nodes(
	q{CREATE SCHEMA "a'b"; CREATE TABLE "a'b"."x""; DROP TABLE regions; --{y}" AS SELECT 42 AS n}
);
sql(<<~'SQL');
	INSERT INTO relations (name, distribution)
	VALUES ('it''s "{odd}";', 'replicated'), ('}"{', 'replicated');
	SELECT add_shard(name, path => '"a''b"."x""; DROP TABLE regions; --{y}"', nodes => '{n1}')
	FROM relations WHERE name ~ '"';
	SQL
is(sql(total(q[SELECT n FROM {it's "{odd}";}])),
	42, 'quotes, braces and semicolons in a name and a path');
is(sql(total(q[SELECT n FROM {"}""{"}])),
	42, 'a quoted placeholder can hold any name');
is( sql(
		<<~'SQL'), q{'; DROP TABLE regions; --{orders}"\|t|8}, 'parameters stay values');
	SELECT a, b IS NULL, c FROM run('SELECT $1, $2::text, $3 + 1 FROM {regions} LIMIT 1',
		params => ARRAY[$$'; DROP TABLE regions; --{orders}"\$$, NULL, '7']) AS part(a text, b text, c int)
	SQL

# Several shards in a bucket, none in another, and no buckets at all
on_nodes(
	'CREATE TABLE old AS SELECT 1 AS n; CREATE TABLE new AS SELECT 10 AS n');
sql(<<~'SQL');
	INSERT INTO relations (name, bucket_count, colocation_group)
	SELECT 'events', 12, colocation_group FROM relations WHERE name = 'orders';
	SELECT add_shard('events', bucket, path, '{n1,n2,n3}', partition_name => path)
	FROM (VALUES (0, 'old'), (0, 'new'), (1, 'Public.New')) v(bucket, path);
	INSERT INTO relations (name) VALUES ('logs'), ('empty');
	SELECT add_shard('logs', path => path, nodes => '{n1,n2}') FROM unnest('{old,new,new}'::text[]) path;
	SQL
is(sql(total('SELECT sum(events.n) FROM {events}')),
	21, "a bucket's shards are read together");
is(sql(total('TABLE {events} ORDER BY n')), 21, 'by TABLE too');
is( sql(q{SELECT count(*) FROM run('EXPLAIN SELECT * FROM {events} WHERE n = 1') AS part(line text)
		WHERE line LIKE '%Filter: (n = 1)'}),
	3,
	'the filter reaches each of them');
is(sql(total('SELECT count(*) FROM {orders} LEFT JOIN {events} ON n = 1')),
	36000, 'a missing shard is an empty one');
is(sql(total('SELECT n * count(*) FROM {logs}, {regions} GROUP BY n')),
	105, 'a random relation is read a shard at a time');
is(sql('SELECT count(*) FROM run($$SELECT 1 FROM {empty}$$) AS part(n int)'),
	0, 'no shards, no rows');

# Values, from a database whose every setting is against us
$nodes[0]->safe_psql('postgres', <<~'SQL');
	CREATE DATABASE latin TEMPLATE template0 ENCODING LATIN1;
	ALTER DATABASE latin SET datestyle = 'SQL, DMY';
	ALTER DATABASE latin SET intervalstyle = sql_standard;
	ALTER DATABASE latin SET extra_float_digits = -5;
	ALTER DATABASE latin SET timezone = 'Asia/Tokyo';
	ALTER DATABASE latin SET standard_conforming_strings = off;
	SQL
my $columns =
  'a text, b date, c timestamptz, d interval, e float8, f float4, g numeric, h bytea, i int[], j jsonb, k char(3)';
my $values = <<~'SQL';
	VALUES (U&'caf\00e9', date '2024-02-03', timestamptz '2024-02-03 04:05:06.789+02',
		interval '-1 day -2 hours', 0.1::float8 + 0.2::float8, 1.2345678::float4, 1.10, bytea '\x00ff',
		'{1,NULL}'::int[], jsonb '{"a": "\n"}', 'x'::char(3)),
	('', 'infinity', '0044-03-15 00:00+00 BC', '1 year', 'NaN', '-0', 'NaN', '', '{}', 'null', '   '),
	(NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
	SQL
$nodes[0]->safe_psql('latin',
	"SET standard_conforming_strings = on; SET intervalstyle = postgres; CREATE TABLE kinds ($columns); INSERT INTO kinds $values"
);
my ($host, $port) = ($nodes[0]->host, $nodes[0]->port);
sql(<<~"SQL");
	CREATE SERVER latin FOREIGN DATA WRAPPER postgres_fdw
		OPTIONS (host '$host', port '$port', dbname 'latin', fetch_size '10');
	CREATE USER MAPPING FOR CURRENT_USER SERVER latin;
	CREATE FOREIGN TABLE kinds ($columns) SERVER latin;
	SELECT add_node('latin', server => 'latin');
	INSERT INTO relations (name) VALUES ('kinds');
	SELECT add_shard('kinds', path => 'kinds', nodes => '{latin}');
	SQL
my $kinds = "SELECT part FROM run('SELECT * FROM {kinds}') AS part($columns)";
is( sql($kinds),
	sql('SELECT kinds FROM kinds'),
	'values arrive as through postgres_fdw');
is(sql($kinds), sql("SELECT v FROM ($values) v"), 'which is unchanged');
is( sql(qq{SELECT FROM run(\$\$SELECT set_config('datestyle', 'SQL', false) FROM {kinds}\$\$) AS part(a text); $kinds}
	),
	sql($kinds),
	"a query's settings do not outlast it");
is(sql(total(q{SELECT length('\n') FROM {kinds} LIMIT 1})),
	2, 'a backslash in a literal is text');

# Memory
my $peak =
  q{SELECT substring(pg_read_file('/proc/self/status') FROM 'VmHWM:\s*(\d+)');};
my $wide =
  q{SELECT count(*) FROM run('SELECT repeat(note, %d) FROM {orders}') AS part(note text);};
SKIP:
{
	skip 'no /proc', 1 unless -e '/proc/self/status';
	my (undef, $small, undef, $large) = split /\n/,
	  sql(sprintf "$wide $peak $wide $peak", 10, 100);
	cmp_ok($large - $small,
		'<', 4000, 'a further 100 MB of rows takes no memory');
}

# Bad input
sub refused
{
	my ($sql, @expected) = @_;
	return fails_with($coordinator, $sql, @expected);
}

for my $write (
	'DELETE FROM {orders} RETURNING id',
	'INSERT INTO {regions} VALUES (9)',
	'UPDATE {orders} SET total = 0',
	'TRUNCATE {regions}',
	'WITH gone AS (DELETE FROM {orders} RETURNING id) SELECT count(*) FROM gone',
	'SELECT id FROM {orders} FOR UPDATE',
	'SELECT lo_create(0) FROM {regions}',
	'CREATE TABLE copy AS SELECT * FROM {regions}')
{
	refused(
		total($write), '25006',
		qr/node "n\d": .* read-only transaction/,
		"refused: $write");
}
like(
	sql('SELECT error_code, error FROM queries ORDER BY submitted_at DESC LIMIT 1'
	),
	qr/^25006\|.* node "n\d": .* read-only transaction/,
	'the view of queries keeps the error');
refused(
	total('SELECT 1 FROM {regions}; COMMIT; DELETE FROM {regions}'),
	'42601',
	qr/multiple commands/,
	'a second statement');
refused(total('COPY (SELECT 1 FROM {regions}) TO STDOUT'),
	'0A000', qr/is not a query/, 'COPY');
is(sql(total('SELECT count(*) FROM {orders}, {regions}')),
	180000, 'nothing was written');

refused(
	total('SELECT 1 / (id - 36000) FROM {orders}'),
	'22012',
	qr/node "n\d": division by zero/,
	"an SQL error keeps its SQLSTATE");
refused(
	total('SELECT $1::int FROM {regions}'),
	'08P01',
	qr/supplies 0 parameters/,
	'a missing parameter is no failure of the node');
refused(
	total('SELECT 1 FROM {orders}, {logs}'),
	'22023',
	qr/"orders" and "logs" are not colocated/,
	'a random relation in a join');
refused(
	q{BEGIN; UPDATE relations SET colocation_group = NULL WHERE name = 'customers';}
	  . total('SELECT 1 FROM {orders}, {customers}'),
	'22023',
	qr/"orders" and "customers" are not colocated/,
	'relations of different groups');
refused(
	total('SELECT 1 FROM {ordres}'),
	'42P01',
	qr/unknown placeholder \{ordres\}/,
	'an unknown placeholder');
refused(
	total('SELECT 1 FROM {orders'),
	'42601',
	qr/no closing brace/,
	'an open placeholder');
refused(
	total(q{SELECT 'a FROM {orders}}), '42601',
	qr/unterminated quoted string/, 'an open literal');
refused(
	total('SELECT 1 FROM orders'),
	'22023',
	qr/no placeholder/,
	'no placeholder');
refused(
	total('SELECT 1 FROM ' . '{orders},' x 1001),
	'54000',
	qr/more than 1000 placeholders/,
	'too many placeholders');
refused(
	'SELECT * FROM run(NULL) AS part(n int)',
	'22004', qr/"query" must not be null/,
	'no query');
refused(
	q{SELECT run('SELECT 1 FROM {regions}')},
	'42601',
	qr/needs a column list/,
	'no column list');
refused(
	total('SELECT 1, 2 FROM {orders} WHERE false'),
	'42804',
	qr/returns 2 columns, but the list has 1/,
	'too few columns, even with no row');
refused(
	total('SELECT note FROM {orders}'),
	'22P02',
	qr/column "n" of a row from node "n\d"/,
	'a column of the wrong type');
refused(
	q{CREATE DOMAIN sure AS int NOT NULL; SELECT * FROM run('SELECT NULL FROM {regions}') AS part(n sure)},
	'23502',
	qr/domain sure/,
	'a null for a domain that forbids it');

my %faults = (
	q{nodes SET server = NULL WHERE name = 'n2'} =>
	  [ '55000', qr/node "n2" has no server/ ],
	q{nodes SET server = 'gone' WHERE name = 'n2'} =>
	  [ '42704', qr/server "gone" of node "n2" does not exist/ ],
	q{shards SET path = NULL WHERE bucket = 11} =>
	  [ '55000', qr/shard 11 of relation "orders" has no path/ ],
	q{shards SET path = 'regions; DROP TABLE regions' WHERE bucket = 11} =>
	  [ '42602', qr/shard 11 of relation "orders" is not the name of a table/ ],
	q{shards SET path = 'regions;--' WHERE bucket = 11} =>
	  [ '42P01', qr/relation "regions;--" does not exist/ ]);
refused("BEGIN; UPDATE $_;" . total('SELECT 1 FROM {orders}'),
	@{ $faults{$_} }, $_)
  for sort keys %faults;

done_testing();
