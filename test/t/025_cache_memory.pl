# The cache takes no more memory than it may, gives it back, and loads a map once.
use strict;
use warnings FATAL => 'all';

use CatalogTest qw(start_server install probe);
use List::Util qw(sum0);
use PostgreSQL::Test::Utils;
use Test::More;

my $MB = 1024 * 1024;
my $server = start_server('memory');

# With this type, each shared segment is a file in the data directory.
$server->append_conf('postgresql.conf',
	"dynamic_shared_memory_type = mmap\nscheduler.cache_size = 16MB");
$server->restart;
install($server, 'postgres');

sub sql { my ($text) = @_; return $server->safe_psql('postgres', $text); }

sub segments
{
	return sum0 map { -s $_ // 0 } glob $server->data_dir . '/pg_dynshmem/*';
}

# An external relation whose map takes a little over so many kilobytes.
sub add_files
{
	my ($name, $kilobytes) = @_;

	return sql(
		qq{
		INSERT INTO shards (relation_id, shard_id, path)
		SELECT id, i, rpad(i::text, 102400, 'x')
		FROM add_relation('$name', external => true) id, generate_series(1, $kilobytes / 100) i}
	);
}

sub is_hit
{
	my ($name) = @_;

	return sql(
		qq{
		SELECT hits FROM cache_stats \\gset
		SELECT count(*) FROM assign('$name') \\gset
		SELECT hits - :hits FROM cache_stats});
}

sub resize
{
	my ($size) = @_;

	$server->append_conf('postgresql.conf', "scheduler.cache_size = $size");
	$server->reload;
	$server->poll_query_until('postgres',
		"SELECT current_setting('scheduler.cache_size') = '$size'")
	  or die 'no reload';
	return;
}

sql("SELECT add_node('A')");
add_files("small$_", 1100) for 1 .. 24;
add_files('large', 12_000);

# The server's own segments, and on some versions the one that lists ours.
my $others = segments() + $MB;

sql("SELECT count(*) FROM relations, assign(name) WHERE name <> 'large'");
cmp_ok(sql('SELECT bytes FROM cache_stats'), '>', 8 * $MB, 'the cache fills');
cmp_ok(segments() - $others, '<=', 16 * $MB, 'within cache_size');

is_hit('large') for 1 .. 2;
is(is_hit('large'), 1, 'a large map takes the room of many small ones');

resize('4MB');
is_hit('small1');
is(is_hit('small1'), 1, 'a smaller cache works');
cmp_ok(segments() - $others, '<=', 4 * $MB, 'and has given memory back');

resize(0);
is_hit('small1');
cmp_ok(segments() - $others, '<=', 0, 'as has none');

# The readers queue behind a lock, so that they all miss at the same moment.
resize('16MB');
sql(q{
	INSERT INTO shards (relation_id, shard_id)
	SELECT id, i FROM add_relation('many', external => true) id, generate_series(1, 30000) i}
);
my @before = split /[|]/, sql('SELECT hits, misses, bypasses FROM cache_stats');
my @psql = (qw(psql -XAtq -d), $server->connstr('postgres'));
my $input = "BEGIN; LOCK replicas; SELECT 'locked';\n";
my $gate = IPC::Run::start(\@psql, \$input, \my $output);
$gate->pump until $output;
my @readers = map {
	IPC::Run::start([ @psql, '-c', "SELECT count(*) FROM assign('many')" ],
		'>', \my $count)
} 1 .. 8;
$server->poll_query_until('postgres',
	'SELECT count(*) = 8 FROM pg_locks WHERE NOT granted')
  or die 'no readers';
$_->finish for $gate, @readers;
is( sql("SELECT hits - $before[0], misses - $before[1], bypasses - $before[2] FROM cache_stats"
	),
	'7|1|0',
	'of eight that miss together, one loads the map');

# Behind an old snapshot, dead stamps pile up.  Only the first call visits them.
$input = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM nodes;\n";
$output = '';
$gate = IPC::Run::start(\@psql, \$input, \$output);
$gate->pump until $output;
sql("UPDATE nodes SET lag = '1 s';\n" x 50);
my $scans = "pg_stat_get_xact_numscans('_stamps_pkey'::regclass)";
is( sql(qq{
		BEGIN;
		SELECT pg_current_xact_id(), count(*) FROM assign('small1') \\gset
		SELECT $scans AS before \\gset
		SELECT count(*) FROM generate_series(1, 20) i, assign('small1', jsonb_build_object('seed', i)) \\gset
		SELECT $scans - :before}),
	0,
	'a transaction that has written scans the stamps once');
$gate->finish;

# Plans made while the analyzed tables were empty do not stay.
is( sql(q{
		TRUNCATE relations CASCADE;
		SELECT add_relation('t', distribution => 'random') \gset
		ANALYZE shards, replicas;
		BEGIN;
		SELECT count(add_shard('t', nodes => '{A}')) FROM generate_series(1, 3000) \gset
		SELECT seq_tup_read + idx_tup_fetch < 3000 * 150 FROM pg_stat_xact_user_tables WHERE relname = 'shards'}
	),
	't',
	'add_shard does not read all earlier shards');

# A setting made before the library is loaded is never dropped.
sql("SELECT add_node('my node')");
is( sql("SET scheduler.exclude = 'my node'; SELECT DISTINCT node FROM assign_items('{a, b, c}')"
	),
	'A',
	'a name with a space is excluded');
like(
	(   $server->psql(
			'postgres',
			qq{SET scheduler.exclude = '"A'; SELECT assign_items('{a}')}))[2],
	qr/ERROR:.*"scheduler.exclude"/,
	'a malformed list fails the call');

done_testing();
