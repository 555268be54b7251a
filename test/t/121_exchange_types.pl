# Every type crosses an exchange unchanged, and goes to the bucket where
# PostgreSQL's hash partitioning would put it.
use strict;
use warnings;

use PlanTest qw(scan exchange join_of fragment plan_of run_plan);
use ShardedCluster qw(start_node start_coordinator fails_with);
use Test::More;

my $node = start_node('n1');
my $coordinator = start_coordinator($node);

sub sql { return $coordinator->safe_psql('postgres', $_[0]); }

# The literals of each type.  Every type also gets a NULL.
my %samples = (
	'"char"' => q{'a' 'Z' ''},
	aclitem => q{'=r/pg_monitor' 'pg_monitor=w/pg_monitor'},
	'bit(3)' => q{'101' '000'},
	bool => q{'t' 'f'},
	box => q{'(0,0),(0.1,1e300)'},
	bytea => q{'' '\x00ff00' '\x5c'},
	'char(4)' => q{'a' '    ' 'abcd'},
	cid => q{'1' '77'},
	cidr => q{'10.0.0.0/8' '::1'},
	circle => q{'<(0.1,0.2),3>'},
	date => q{'2024-02-03' 'infinity' '0044-03-15 BC'},
	datemultirange => q{'{}' '{[2024-02-03,2024-03-02)}'},
	daterange => q{'empty' '[2024-02-03,)'},
	float4 => q{'1.2345678' '-0' 'NaN' '1e-45' '-Infinity'},
	float8 => q{'0.30000000000000004' '-0' '0' 'NaN' '5e-324' 'Infinity'},
	'float8[]' => q{'{0.30000000000000004,-0,NaN}'},
	inet => q{'10.1.2.3' '10.1.2.3/8' '::1'},
	int2 => q{'0' '-32768' '32767'},
	int2vector => q{'1 2 3' '4'},
	int4 => q{'0' '-2147483648' '2147483647'},
	'int4[]' => q{'{}' '{1,NULL}' '[0:1][2:3]={{1,2},{3,4}}'},
	int4multirange => q{'{}' '{[1,2),[5,)}'},
	int4range => q{'empty' '[1,5)' '(,)'},
	int8 => q{'0' '-9223372036854775808' '9223372036854775807'},
	int8multirange => q{'{[1,2)}'},
	int8range => q{'[1,5)'},
	interval => q{'-1 day +2 hours' '1 year' '-0.000001 s'},
	'interval[]' => q{'{"-1 day +2 hours","-1 year -2 days"}'},
	json => q{'{"a":  1, "a": "\n"}' 'null'},
	jsonb => q{'{"a": [1.10, "\n"]}' 'null' '""'},
	jsonpath => q{'$.a[*] ? (@ > 1)'},
	line => q{'{1,2,3}'},
	lseg => q{'(0,0),(1,1)'},
	macaddr => q{'08:00:2b:01:02:03'},
	macaddr8 => q{'08:00:2b:01:02:03:04:05'},
	money => q{'12.34' '-0.01'},
	name => q{'' 'a b'},
	numeric => q{'1.10' '1.1' 'NaN' '-Infinity' '1e-300' '0.000'},
	nummultirange => q{'{[1.0,2.50)}'},
	numrange => q{'[1.0,2.50)'},
	oid => q{'0' '4294967295'},
	oidvector => q{'1 2'},
	path => q{'[(0,0),(1,1)]'},
	pg_lsn => q{'0/0' 'FFFFFFFF/1'},
	pg_snapshot => q{'10:20:10,14'},
	point => q{'(0.30000000000000004,-0)'},
	polygon => q{'((0,0),(1,1),(1,0))'},
	regtype => q{'int4'},
	text => q{'' 'NULL' 'café "x",{y}\' ' '},
	'text[]' => q{'{"",NULL,"NULL","a\"b"}'},
	tid => q{'(1,2)'},
	time => q{'24:00' '01:02:03.000004'},
	timestamp => q{'2024-02-03 04:05:06.789' '-infinity'},
	timestamptz => q{'2024-02-03 04:05:06.789+02' '0044-03-15 00:00+00 BC'},
	'timestamptz[]' => q{'{"2024-02-03 04:05:06.789+02"}'},
	timetz => q{'01:02+03' '22:02+00'},
	tsmultirange => q{'{[2024-02-03,)}'},
	tsquery => q{'a & !b:*'},
	tsrange => q{'[2024-02-03,)'},
	tstzmultirange => q{'{[2024-02-03 00:00+01,)}'},
	tstzrange => q{'[2024-02-03 00:00+01,)'},
	tsvector => q{'a:1A b'},
	uuid => q{'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'},
	varbit => q{'' '10101'},
	'varchar(5)' => q{'' 'ab  '},
	xid => q{'3' '99'},
	xid8 => q{'3' '9999999999'},

	positive => q{'1' '2'},
	'positive[]' => q{'{1,2}'},
	pair => q{'(1,"a,b")' '(,)'},
	'pair[]' => q{'{"(1,x)",NULL}'},
	mood => q{'sad' 'glad'},
	'mood[]' => q{'{sad,NULL}' '{}'},
	moods => q{'[sad,glad]' 'empty'},
	diary => q{'(sad,1.0)' '(sad,1.00)' '(,)'},
	'diary[]' => q{'{"(glad,1.0)"}' '{"(glad,1.00)"}'});
my @types = sort keys %samples;
my %column = map { $types[$_] => "v$_" } 0 .. $#types;
my $columns = join ', ', 'id int', map { "$column{$_} $_" } @types;

sub value_sql
{
	my ($type) = @_;
	my @literals = ($samples{$type} =~ /'[^']*'/g, 'NULL');
	my $cases = join ' ',
	  map { "WHEN $_ THEN ${literals[$_]}::$type" } 0 .. $#literals;
	return 'CASE id % ' . @literals . " $cases END";
}

# The types are made in another order on the node, so that their OIDs differ.
my $setup = <<~"SQL";
	CREATE DOMAIN positive AS int CHECK (VALUE > 0);
	CREATE TYPE pair AS (a int, b text);
	CREATE TYPE mood AS ENUM ('sad', 'glad');
	CREATE TYPE moods AS RANGE (subtype = mood);
	CREATE TYPE diary AS (mood mood, day numeric);
	CREATE TABLE samples ($columns);
	INSERT INTO samples SELECT id, @{[ join ', ', map { value_sql($_) } @types ]} FROM generate_series(0, 41) id;
	UPDATE samples SET $column{text} = (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 90000) i),
		$column{jsonb} = to_jsonb(repeat('x', 100000)) WHERE id = 41;
	SQL
sql($setup);
$node->safe_psql('postgres', $setup);
isnt(
	sql(q{SELECT 'mood'::regtype::oid}),
	$node->safe_psql('postgres', q{SELECT 'mood'::regtype::oid}),
	'the OIDs differ');

my $buckets = 7;
$node->safe_psql('postgres', "CREATE TABLE numbers_$_ AS SELECT $_ AS bucket")
  for 0 .. $buckets - 1;
sql(<<~"SQL");
	SELECT add_node('n1', server => 'n1', cores => 2), add_relation('numbers', buckets => $buckets, replicas => 0);
	SELECT add_shard('numbers', b, 'numbers_' || b, '{n1}') FROM generate_series(0, $buckets - 1) b;
	INSERT INTO relations (name) VALUES ('samples');
	SELECT add_shard('samples', path => 'samples', nodes => '{n1}');
	SQL

my $pass_on = fragment(exchange(gather => 1));
my %senders = (
	'a node' => sub {
		fragment(scan('samples'), $_[0] =~ s/samples/{samples}/r,
			$_[1], hash_by => $_[2]);
	},
	'the coordinator' => sub {
		fragment(
			{ op => 'values' }, $_[0], $_[1],
			hash_by => $_[2],
			partitioning => 'coordinator');
	});

# The least work_mem has the large row sent ahead, as text.  *= compares bytes.
for my $settings (
	'', 'SET work_mem = 64',
	q{SET work_mem = 64; SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Kolkata';
	SET IntervalStyle = sql_standard; SET extra_float_digits = -3; SET client_encoding = LATIN1; SET array_nulls = off}
  )
{
	for my $sender (sort keys %senders)
	{
		my $plan = plan_of(
			$pass_on,
			fragment(exchange(hash => 2), 'TABLE {#2}', $columns),
			$senders{$sender}->('TABLE samples', $columns, ['id']));
		my $changed = join ', ', map {
			"CASE WHEN NOT record_image_eq(ROW(s.$column{$_}), ROW(t.$column{$_})) THEN '$_' END"
		} @types;

		is( sql("$settings; SELECT count(*), string_agg(DISTINCT concat($changed), '') FROM samples s JOIN "
				  . run_plan($plan, $columns)
				  . ' USING (id)'),
			'42|',
			"values from $sender are unchanged: " . $settings =~ s/\s+/ /gr);
	}
}

# The rows that were sent to another bucket than a table with that key would have them in.
sub misplaced
{
	my ($select, @key_types) = @_;
	my @key = map { "k$_" } 0 .. $#key_types;
	my $key = join ', ', @key;
	my $typed = join ', ', map { "$key[$_] $key_types[$_]" } 0 .. $#key;
	my $plan = plan_of(
		$pass_on,
		fragment(
			join_of(scan('numbers'), exchange(bucket_shuffle => 2)),
			'SELECT * FROM {numbers}, {#2}',
			"bucket int, $typed"),
		$senders{'a node'}->($select, $typed, \@key));

	return <<~"SQL";
		CREATE TEMP TABLE model ($typed) PARTITION BY HASH ($key);
		SELECT '@key_types' FROM @{[ run_plan($plan, "bucket int, $typed") ]}
		HAVING bool_and(satisfies_hash_partition('model'::regclass, $buckets, bucket, $key)) IS NOT TRUE;
		DROP TABLE model;
		SQL
}

my @labeled = grep { /mood|diary/ } @types;
my @hashable = split /\n/, sql(<<~"SQL");
	CREATE FUNCTION pg_temp.is_hashable(type text) RETURNS boolean LANGUAGE plpgsql AS \$\$
	BEGIN
		EXECUTE format('CREATE TEMP TABLE model (k %s) PARTITION BY HASH (k); DROP TABLE model', type);
		RETURN true;
	EXCEPTION WHEN undefined_object THEN
		RETURN false;
	END \$\$;
	SELECT t FROM unnest(ARRAY['@{[ join "', '", @types ]}']) t WHERE t !~ 'mood|diary' AND pg_temp.is_hashable(t)
	SQL
is( sql(
		<<~"SQL"), '', 'every built-in type with a hash operator class is tried');
	SELECT opcintype::regtype FROM pg_opclass JOIN pg_am a ON a.oid = opcmethod JOIN pg_type t ON t.oid = opcintype
	WHERE amname = 'hash' AND typtype <> 'p' AND opcintype <> ALL (ARRAY['@{[ join "', '", @hashable ]}']::regtype[])
	SQL
is( sql(join '',
		map { misplaced("SELECT $column{$_} FROM samples", $_) } @hashable),
	'',
	'each of ' . @hashable . ' types goes to its bucket');
is( sql(misplaced(
			'SELECT generate_series(id * 500, id * 500 + 499) FROM samples',
			'int8')
		  . misplaced(
			'SELECT nullif(i % 101, 0), nullif(i % 7, 0)::text FROM samples, generate_series(id * 50, id * 50 + 49) i',
			qw(int text))
		  . misplaced(
			'SELECT '
			  . join(', ', @column{qw(date numeric bool pair int8)})
			  . ' FROM samples',
			qw(date numeric bool pair int8))),
	'',
	'so do many keys, and keys of several columns with NULLs');

# An enum's OIDs differ, yet equal values from the two servers must meet.
for my $type (@labeled)
{
	my @sides = map {
		$senders{$_}->("SELECT $column{$type} FROM samples", "k $type", ['k'])
	} sort keys %senders;
	my $plan = plan_of(
		$pass_on,
		fragment(
			join_of(exchange(hash => 2), exchange(hash => 3)),
			'SELECT count(*) FROM {#2} JOIN {#3} USING (k)',
			'n bigint'),
		@sides);

	is( sql('SELECT sum(n) FROM ' . run_plan($plan, 'n bigint')),
		sql("SELECT count(*) FROM samples a JOIN samples b USING ($column{$type})"
		),
		"$type is hashed by label");
}
fails_with(
	$coordinator,
	misplaced("SELECT $column{mood} FROM samples", 'mood'),
	'0A000',
	qr/fragment 2: column "k0" cannot be shuffled/,
	"an enum cannot find a table's buckets");

SKIP:
{
	skip 'no ICU', 1
	  unless sql(
		q{SELECT count(*) FROM pg_collation WHERE collname = 'und-x-icu'}) > 0;
	$_->safe_psql('postgres',
		q{CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false)}
	) for $node, $coordinator;
	is( sql('SELECT count(*) FROM '
			  . run_plan(
				plan_of(
					$pass_on,
					fragment(
						exchange(hash => 2),
						'SELECT DISTINCT k FROM {#2}',
						'k text'),
					$senders{'a node'}->(
						q{SELECT chr(65 + id % 21 + id / 21 * 32) FROM samples},
						'k text COLLATE public.blind',
						['k'])),
				'k text')),
		21,
		"a column's collation holds for hashing it and for its reader");
}

$node->safe_psql('postgres',
	'CREATE DATABASE latin TEMPLATE template0 ENCODING LATIN1');
$node->safe_psql('latin',
	q{CREATE TABLE samples AS SELECT 1 AS id, chr(233) AS note});
sql(q{ALTER SERVER n1 OPTIONS (SET dbname 'latin')});

sub hashed_in_latin
{
	my ($key) = @_;
	my $typed = 'id int, note text';
	return 'SELECT id, ascii(note) FROM '
	  . run_plan(
		plan_of(
			$pass_on,
			fragment(exchange(hash => 2), 'TABLE {#2}', $typed),
			$senders{'a node'}->('TABLE samples', $typed, [$key])),
		$typed);
}
is(sql(hashed_in_latin('id')),
	'1|233', 'text is converted from and to another encoding');
fails_with(
	$coordinator, hashed_in_latin('note'), '0A000',
	qr/fragment 2 cannot hash column "note" on node "n1".*LATIN1/s,
	'but is not hashed in it');

done_testing();
