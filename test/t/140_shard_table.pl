# A table's way to the nodes and back: what it keeps, and what is refused.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use ShardTest qw(start_coordinator add_node sql on_node messages refused);

my $coordinator = start_coordinator();
my @nodes = qw(n1 n2 n3);

sub tables_on_nodes
{
	return join ' ',
	  map { on_node($_, 'SELECT count(*) FROM pg_stat_user_tables') } @nodes;
}

sub dump_of
{
	my ($schema) = @_;
	my ($dump) = run_command(
		[
			'pg_dump', '--schema-only',
			'--schema', $schema,
			$coordinator->connstr('postgres')
		]);
	return $dump =~ s/^\\(un)?restrict .*//gmr;
}

refused(
	q{CREATE TABLE early (i int); SELECT shard_table('early', 'i')},
	'55000',
	'no node can take shards',
	'sharding needs a node');
add_node($_) for @nodes;

# A table with a little of everything

my $odd = q{"Sales $$ 100%"};
my $table = qq{$odd."Order ""lines"" of it's own"};
my $literal = $table =~ s/'/''/gr;
on_node($_, q{CREATE TYPE mood AS ENUM ('sad', 'fine')}) for @nodes;
sql(<<~"SQL");
	CREATE ROLE keeper;
	CREATE ROLE clerk;
	CREATE TYPE mood AS ENUM ('sad', 'fine');
	CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql
		AS 'BEGIN NEW.note := upper(NEW.note); RETURN NEW; END';
	CREATE SCHEMA $odd;
	CREATE TABLE $table (
		gone int,
		"Key" int NOT NULL,
		line bigint GENERATED ALWAYS AS IDENTITY (START 10),
		twice int GENERATED ALWAYS AS ("Key" * 2) STORED,
		number serial,
		above bigint,
		note text COLLATE "POSIX" DEFAULT 'none' CONSTRAINT short CHECK (length(note) < 99),
		mood mood, day date, span interval, ratio float8, tags text[],
		CONSTRAINT lines_key PRIMARY KEY ("Key", line),
		CONSTRAINT within FOREIGN KEY ("Key", above) REFERENCES $table) WITH (fillfactor = 90);
	ALTER TABLE $table DROP gone, ALTER note SET STORAGE EXTERNAL, ALTER day SET STATISTICS 7,
		ALTER span SET (n_distinct = 1),
		OWNER TO keeper, ENABLE ROW LEVEL SECURITY;
	CREATE UNIQUE INDEX "Partial" ON $table ("Key", number) WHERE mood = 'sad';
	CREATE INDEX lowered ON $table (lower(note) DESC) INCLUDE (day);
	CREATE POLICY low ON $table TO clerk USING ("Key" < 5);
	CREATE TRIGGER shout BEFORE UPDATE ON $table FOR EACH ROW EXECUTE FUNCTION shout();
	CREATE VIEW $odd.total WITH (security_barrier) AS SELECT count(*) FROM $table;
	GRANT SELECT, UPDATE (note) ON $table TO clerk;
	COMMENT ON TABLE $table IS 'it''s a table';
	COMMENT ON COLUMN $table.note IS 'a column';
	COMMENT ON INDEX $odd.lowered IS 'an index';
	COMMENT ON CONSTRAINT short ON $table IS 'a check';
	INSERT INTO $table ("Key", note, mood, day, span, ratio, tags)
	SELECT i % 100, (ARRAY[E'a\\tb\\nc\\rd\\\\', '\\N', '\\.', '', NULL, 'é'])[i % 6 + 1], 'sad',
		'2024-01-02', '-1 day 2 hours', i / 3.0::float8, '{NULL,"NULL"}'
	FROM generate_series(1, 3000) i;
	ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC;
	SQL
my $digest =
  qq{SELECT count(*), md5(string_agg(t::text, '' ORDER BY line)) FROM $table t};
my $privileges = qq{SELECT relowner::regrole, relacl, relrowsecurity,
	obj_description(oid) FROM pg_class WHERE oid = '$literal'::regclass};
my ($rows, $rights, $definition) =
  (sql($digest), sql($privileges), dump_of($odd));
my $odd_settings = q{SET DateStyle = 'SQL, DMY'; SET extra_float_digits = -5;
	SET IntervalStyle = sql_standard; SET array_nulls = off; SET search_path = '';
	SET client_encoding = LATIN1; SET quote_all_identifiers = on;};

like(
	messages(
		qq{$odd_settings SELECT scheduler.shard_table('$literal', '"Key"', 6)}),
	qr/\A[^\n]*NOTICE: .*unique keys.*ON CONFLICT(?!.*(ERROR|WARNING))/s,
	'sharding warns that ON CONFLICT is lost');
is(sql($digest), $rows, 'the rows are the same, whatever the settings');
is(sql($privileges), $rights, 'so are owner, grants and comment');
is( sql('SELECT count(*) FROM pg_class WHERE relispartition AND relacl::text ~ \'[{,]=\''
	),
	0,
	'default privileges open no partition');
is(sql("TABLE $odd.total"), 3000, 'a view reads the new table');
is(tables_on_nodes(), '2 2 2', 'buckets are spread');
is(sql('SELECT * FROM check_shards()'), '', 'nothing is amiss');
is( sql('SELECT hash_key, count(bytes) FROM relations NATURAL JOIN
		(SELECT relation_id, bytes FROM shards) s GROUP BY 1'),
	'{Key}|6',
	'the catalog has the key and the sizes');
is(sql(<<~"SQL"), "3000\n100|t\n3000", 'the table and its shards are analyzed');
	SELECT reltuples FROM pg_class WHERE oid = '$literal'::regclass;
	SELECT n_distinct, inherited FROM pg_stats WHERE attname = 'Key';
	SELECT sum(row_count) FROM shards;
	SQL
is(sql(<<~"SQL"), "3010|14|3001|none\nNONE", 'defaults and triggers go on');
	BEGIN;
	INSERT INTO $table ("Key") VALUES (7) RETURNING line, twice, number, note;
	UPDATE $table SET day = NULL WHERE line = 3010 RETURNING note;
	ROLLBACK;
	SQL
refused(
	qq{INSERT INTO $table ("Key", line) OVERRIDING SYSTEM VALUE VALUES (1, 10)},
	'23505', 'lines_key_', 'shards keep the primary key');
refused(qq{INSERT INTO $table ("Key", above) VALUES (1, 11)},
	'23503', 'within_', 'and a foreign key within a bucket');
refused(
	qq{UPDATE $table SET "Key" = "Key" + 1}, '23514',
	'row_stays_in_its_bucket', 'a row cannot leave its bucket');

sql(qq{$odd_settings SELECT scheduler.move_bucket(name, 0, 'n2') FROM scheduler.relations}
);
is(sql('SELECT * FROM check_shards()'), '', 'a moved shard has every part');
is(on_node('n2', q{SELECT count(*) FROM pg_stats WHERE attname = 'Key'}),
	3, 'and statistics');
sql(qq{$odd_settings SELECT scheduler.unshard_table('$literal')});
is(sql(q{SELECT n_distinct, inherited FROM pg_stats WHERE attname = 'Key'}),
	'100|f', 'so has the unsharded table');
is(sql($digest), $rows, 'the rows come back');
is(dump_of($odd), $definition, 'and so does the whole definition');
is(sql('SELECT count(*) FROM clean_up_shards()'), 7,
	'the shards are left over');
is(tables_on_nodes(), '0 0 0', 'and then gone');
sql('ALTER DEFAULT PRIVILEGES REVOKE SELECT ON TABLES FROM PUBLIC');

# The nodes check each row against the bucket that PostgreSQL chose for it.

my %keys = (
	'bigint' => 'i * 3000000007 - 5e10',
	'text' => 'md5(i::text)',
	'varchar(9)' => 'i',
	'numeric' => 'i / 7.0',
	'date' => q{date '2024-01-01' + i},
	'timestamptz' => 'to_timestamp(i)',
	'uuid' => 'md5(i::text)::uuid',
	'bytea' => 'int8send(i)',
	'int[]' => 'ARRAY[i, NULL]',
	'int4range' => 'int4range(0, i)');
my $buckets = 0;
for my $type (sort keys %keys)
{
	$buckets++;
	is(sql(<<~"SQL"), 201, "a key of $type, in $buckets buckets");
		CREATE TABLE keyed (k $type);
		INSERT INTO keyed SELECT $keys{$type} FROM generate_series(1, 200) i;
		SELECT shard_table('keyed', 'k', $buckets) \\gset
		INSERT INTO keyed VALUES (NULL);
		SELECT count(*) FROM keyed;
		DROP TABLE keyed;
		SQL
}
is(sql('SELECT count(*) FROM relations'), 0, 'DROP TABLE forgets the relation');
is(sql('SELECT count(*) FROM clean_up_shards()'), 55, 'and frees its shards');

# Names and places

my $long = 'é' x 30;
is(sql(<<~"SQL"), "2\n$long\nother.$long", 'long names and namesakes');
	CREATE SCHEMA other;
	CREATE TABLE $long (i int);
	CREATE INDEX ${long}_a ON $long (i);
	CREATE INDEX ${long}_b ON $long (i);
	CREATE TABLE other.$long (i bigint);
	SELECT shard_table('$long', 'I', 2) \\gset
	SELECT shard_table('other.$long', 'i', colocate_with => '$long') \\gset
	SELECT max(result) FROM run_on_shards(\$\$SELECT count(*) FROM pg_index
		WHERE indrelid IN (SELECT oid FROM pg_class WHERE relnamespace = 'public'::regnamespace)
		AND NOT EXISTS (TABLE {$long})\$\$);
	SELECT name FROM relations ORDER BY relation_id;
	SQL
is( sql("SELECT import_partitioned_table('$long') \\gset
		SELECT count(DISTINCT colocation_group) FROM relations"),
	1,
	'they are colocated, even after another import');
refused(
	"CREATE TABLE words (w text); SELECT shard_table('words', 'w', colocate_with => '$long')",
	'0A000',
	'does not hash like',
	'colocation needs keys that hash alike');
refused(
	"SELECT shard_table('early', 'i', 3, '$long')",
	'0A000',
	'has 2 buckets, not 3',
	'and one count');
refused(
	"SELECT shard_table('$long', 'i')",
	'42710',
	'already sharded',
	'a table is sharded once');
refused(
	q{BEGIN; CREATE TABLE one (i int); CREATE TABLE two (i int);
	  SELECT shard_table('one', 'i'), shard_table('two', 'i', colocate_with => 'one')},
	'42P01',
	'no longer exists',
	'a statement cannot name the table that it makes');
sql('SELECT clean_up_shards()');
is(sql(<<~"SQL"), "n1|12\nn2|6\nn3|6", 'buckets follow capacity');
	DROP TABLE $long, other.$long;
	UPDATE nodes SET capacity = 2 WHERE name = 'n1';
	BEGIN;
	SELECT shard_table('early', 'i') \\gset
	SELECT name, count(*) FROM replicas NATURAL JOIN nodes GROUP BY 1 ORDER BY 1;
	ROLLBACK;
	SQL
is(sql('SELECT count(*) FROM clean_up_shards()'),
	28, 'a rollback leaves only what can be cleaned up');

# Obstacles

sql(<<~'SQL');
	CREATE TYPE local_only AS (i int);
	CREATE COLLATION local_order FROM "C";
	CREATE TABLE target (i int PRIMARY KEY);
	CREATE UNLOGGED TABLE hard (k mood, u int UNIQUE, r int REFERENCES target, l local_only,
		t text COLLATE local_order, span int4range, EXCLUDE USING gist (span WITH &&),
		CONSTRAINT mine CHECK (u > 0) NO INHERIT);
	CREATE UNLOGGED TABLE referrer (u int REFERENCES hard (u));
	CREATE TABLE heir () INHERITS (hard);
	CREATE MATERIALIZED VIEW kept AS SELECT k FROM hard;
	CREATE VIEW whole AS SELECT hard FROM hard;
	CREATE VIEW alone AS SELECT k FROM ONLY hard;
	CREATE VIEW apart AS SELECT k FROM hard, ONLY target;
	CREATE PUBLICATION everything FOR ALL TABLES;
	CREATE RULE quiet AS ON DELETE TO hard DO INSTEAD NOTHING;
	CREATE FUNCTION counted() RETURNS bigint RETURN (SELECT count(*) FROM hard);
	CREATE TRIGGER batch AFTER INSERT ON hard REFERENCING NEW TABLE n EXECUTE FUNCTION shout();
	SQL
my $before = dump_of('public');
my $refusal = messages(q{SELECT shard_table('hard', 'k')});
like($refusal, qr/\Q$_\E/, "an obstacle is named: $_")
  for 'type public.mood, which hashes', 'index public.hard_u_key',
  'constraint public.hard_span_excl', 'hard_r_fkey would cross',
  'constraint referrer_u_fkey', 'table public.heir', 'view public.kept',
  'view public.whole', 'rule quiet', 'function public.counted', 'unlogged',
  'View public.alone reads ONLY', 'Publication everything',
  'mine is NO INHERIT', 'batch has a transition table',
  'n3 lacks collation public.local_order, type public.local_only';
unlike($refusal, qr/apart/, 'and nothing else');
sql('DROP PUBLICATION everything');
refused(
	q{SELECT shard_table('heir', 'u')},
	'0A000',
	'part of table public.hard',
	'a child table');
refused(
	q{SELECT shard_table('whole', 'hard')},
	'42809', 'not an ordinary table',
	'a view');
refused(q{SELECT shard_table('early', 'j')}, '42703', '"j"', 'a wrong key');
refused(q{SELECT shard_table('early', 'i', 0)},
	'22023', 'buckets', 'no buckets');
refused(q{SELECT shard_table(NULL, 'i')}, '22004', 'null', 'no table');
refused(q{SELECT unshard_table('early')}, '42809', 'not a sharded',
	'no shards');
refused(
	q{BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT shard_table('early', 'i')},
	'0A000',
	'REPEATABLE READ',
	'an old snapshot');
refused(<<~'SQL', '42883', 'public.same', 'a function that nodes lack');
	BEGIN;
	CREATE FUNCTION same(int) RETURNS int IMMUTABLE RETURN $1;
	CREATE INDEX ON early (same(i));
	SELECT shard_table('early', 'i');
	SQL
is(dump_of('public'), $before, 'no refusal changes the coordinator');
is(tables_on_nodes(), '0 0 0', 'or a node');

# Privileges

sql($_) for slurp_file('docs/privileges.md') =~ /^```sql\n(.*?)^```/gms;
sql(<<~'SQL');
	GRANT scheduler_admin TO keeper, clerk;
	GRANT CREATE ON SCHEMA public TO keeper;
	GRANT USAGE ON FOREIGN SERVER n1, n2, n3 TO keeper, clerk;
	ALTER ROLE keeper LOGIN;
	ALTER TABLE early OWNER TO keeper;
	INSERT INTO early SELECT generate_series(1, 50);
	ALTER TABLE early ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
	SQL
my $as_keeper = 'SET ROLE keeper; SELECT';
refused(
	"$as_keeper shard_table('early', 'i', 3)",
	'42704',
	'user mapping not found',
	'the owner needs user mappings');
for my $node (@nodes)
{
	on_node($node, 'GRANT CREATE ON SCHEMA public TO keeper');
	sql("CREATE USER MAPPING FOR $_ SERVER $node
		OPTIONS (user 'keeper', password_required 'false')") for qw(keeper clerk);
}
refused(
	q{SET ROLE clerk; SELECT shard_table('early', 'i', 3)},
	'42501',
	'must be owner',
	'only the owner shards');
sql("$as_keeper shard_table('early', 'i', 3), move_bucket('early', 0, 'n3')");
is(sql('SELECT count(*) FROM early'), 50, 'row security hides no row from it');
is( on_node(
		'n3',
		q{SELECT DISTINCT tableowner FROM pg_tables WHERE schemaname = 'public'}
	),
	'keeper',
	'the shards belong to its role on the nodes');
refused("SET ROLE clerk; SELECT $_", '42501', 'must be owner', "nor $_")
  for q{move_bucket('early', 0, 'n1')}, q{unshard_table('early')},
  q{run_on_shards('TRUNCATE {early}')};
refused(
	q{SET ROLE clerk; SELECT load_shards('early', 'SELECT 1')},
	'42501',
	'permission denied',
	'loading needs INSERT');
refused("$as_keeper load_shards('early', 'SELECT 1')",
	'0A000', 'Row security', 'and does not pass row security by');
refused(
	q{SET ROLE keeper; SELECT _inherit_statistics('early', 'pg_authid')},
	'42501',
	'must be owner',
	'statistics are not for the taking');
refused(
	q{SET ROLE scheduler_reader; SELECT _on_node('n1', 'SELECT 1')},
	'42501',
	'permission denied',
	'a reader can run nothing on a node');
is(sql("$as_keeper count(*) FROM clean_up_shards()"), 1, 'the owner cleans up');

done_testing();
