# The queries of TPC-H and TPC-DS are distributed whole, and give one server's rows.
#
# The tables are tiny.  So that conditions let some rows through, a column draws
# its values from the constants that the queries compare it with.
use strict;
use warnings;

use JSON::PP qw(decode_json);
use LoopbackCluster qw(start_loopback_cluster);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $data = ($ENV{SCHEDULER_DATA} // '') . '/tpc';
plan skip_all => 'SCHEDULER_DATA has no TPC queries' if !-d $data;

my $node = start_loopback_cluster();
my $keys = 12;

# SQL for a random value of a column.
sub value
{
	my ($column, $type, $queries) = @_;
	my $constant = $type =~ /char|text|date/ ? qr/'[^']*'/ : qr/-?\d+/;
	my @constants =
	  grep { $_ ne '0' }
	  map { /$constant/g }
	  $queries =~
	  /\b$column\s*(?:[<=>]+|in|between|like)[\s(]*(?:cast[\s(]*)?((?:$constant[\s,]*)+)/gi;
	return
	  "(ARRAY[${\join ', ', @constants}])[1 + floor(random() * ${\scalar @constants})]::$type"
	  if @constants && $column !~ /(?:_sk|key)$/;
	return "date '1992-01-01' + (random() * 2500)::int" if $type eq 'date';
	return '1 + random() * 99' if $type =~ /^numeric/;
	return "(1 + floor(random() * $keys))::int::$type";
}

# A table whose first index has one column gets a row for each key.
sub fill
{
	my ($table, $layout, $queries) = @_;
	my $unique = $layout->{indexes}[0] // '';
	my @columns = map { [ split /[|]/ ] } split /\n/,
	  $node->safe_psql(
		'postgres',
		"SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'whole.$table'::regclass AND attnum > 0 ORDER BY attnum"
	  );
	my $values = join ', ',
	  map { $_->[0] eq $unique ? 'i' : value(@{$_}, $queries) } @columns;
	my $rows = $unique =~ /,/ ? 10 * $keys : $keys;
	return
	  "INSERT INTO whole.$table SELECT $values FROM generate_series(1, $rows) i;";
}

sub copy_to_shards
{
	my ($table, $key) = @_;
	return "CREATE TABLE sharded.$table AS TABLE whole.$table;" if !$key;
	my $sql =
	  "CREATE TABLE sharded.$table (LIKE whole.$table) PARTITION BY HASH ($key);"
	  . "CREATE TABLE stored.$table (LIKE whole.$table) PARTITION BY HASH ($key);";
	for my $bucket (0, 1)
	{
		my $bound = "FOR VALUES WITH (MODULUS 2, REMAINDER $bucket)";
		$sql .= <<~"SQL";
			CREATE TABLE stored.${table}_$bucket PARTITION OF stored.$table $bound;
			CREATE FOREIGN TABLE sharded.${table}_$bucket PARTITION OF sharded.$table $bound
				SERVER n${\($bucket + 1)} OPTIONS (schema_name 'stored');
			SQL
	}
	return
	  "$sql INSERT INTO stored.$table TABLE whole.$table; SELECT scheduler.import_partitioned_table('sharded.$table');";
}

for my $suite (qw(tpch tpcds))
{
	my %queries = map { m{(\w+)[.]sql$} => slurp_file($_) }
	  glob "$data/$suite/queries/*.sql";
	my $layout = decode_json(slurp_file("$data/$suite/layout.json"));
	my $all = join "\n", @queries{ sort keys %queries };

	$node->safe_psql(
		'postgres',
		join "\n",
		'SET client_min_messages = warning; DELETE FROM scheduler.relations;',
		(   map { "DROP SCHEMA IF EXISTS $_ CASCADE; CREATE SCHEMA $_;" }
			  qw(whole sharded stored)),
		'SET search_path = whole;',
		slurp_file("$data/$suite/schema.sql"));
	$node->safe_psql(
		'postgres',
		join "\n",
		'SELECT setseed(0);',
		map {
			fill($_, $layout->{$_}, $all),
			  copy_to_shards($_, $layout->{$_}{key}),
			  "ANALYZE whole.$_, sharded.$_;"
		} sort keys %{$layout});

	my %verdicts = map { split /[|]/, $_, 2 } split /\n/,
	  $node->safe_psql(
		'postgres', join "\n",
		'SET scheduler.distribute = strict;',
		map { <<~"SQL" } sort keys %queries);
		SELECT '$_', CASE WHEN 'floor' IN (SELECT rules(q)) THEN 'only scanned' ELSE verdict(q) END
		FROM (SELECT \$q\$$queries{$_}\$q\$) query(q);
		SQL
	like($verdicts{$_}, qr/^(?:same|empty)$/, "$suite $_")
	  for sort keys %queries;
	my $answered = grep { $_ eq 'same' } values %verdicts;
	cmp_ok(
		$answered, '>',
		keys(%queries) / 3,
		"$suite: $answered queries return rows");
}

done_testing();
