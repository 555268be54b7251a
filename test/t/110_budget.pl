# Sessions share a node's connections, and what they keep is in nobody's way.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use ShardedCluster qw(start_node start_coordinator fails_with freeze thaw
  start_in_background finish_in_background);
use Test::More;

# Each allows 8 connections, which makes a budget of 6.
my @nodes = map {
	start_node($_,
		"max_connections = 8\nsuperuser_reserved_connections = 0\nmax_wal_senders = 0"
	)
} qw(n1 n2);
my ($n1, $n2) = @nodes;
my $coordinator = start_coordinator(@nodes);

sub sql { return $coordinator->safe_psql('postgres', $_[0]); }

$_->safe_psql('postgres', <<~'SQL') for @nodes;
	CREATE TABLE one AS SELECT 1 AS n;
	CREATE ROLE scarce LOGIN CONNECTION LIMIT 1 IN ROLE pg_read_all_data;
	SQL
sql(<<~'SQL');
	SELECT add_node(name, server => name, cores => 6) FROM unnest('{n1,n2}'::text[]) name;
	SELECT add_relation('wide', buckets => 12, replicas => 1), add_relation('narrow', buckets => 6, replicas => 0);
	SELECT add_shard('narrow', b, 'one', '{n1}') FROM generate_series(0, 5) b;
	UPDATE shards SET path = 'one';
	SQL

my $narrow =
  q{SELECT count(*) FROM run('SELECT n FROM {narrow}') AS part(n int)};
my $ours =
  q{SELECT count(*) FROM pg_stat_activity WHERE application_name = 'scheduler'};

sub comes_to
{
	my ($count, $name) = @_;
	return ok($n1->poll_query_until('postgres', $ours, $count), $name);
}

sub log_in_as
{
	my ($action) = @_;
	sql("ALTER USER MAPPING FOR CURRENT_USER SERVER $_ OPTIONS ($action)")
	  for qw(n1 n2);
	return;
}

my $idle = $coordinator->background_psql('postgres');
is($idle->query_safe($narrow), 6, 'a session reads');
comes_to(6, 'and keeps the whole budget');
$idle->query_safe('BEGIN');
is( sql(q{SELECT count(DISTINCT pid) FROM run('SELECT pg_backend_pid() FROM {narrow}') AS part(pid int)}
	),
	6,
	'another takes it over, though the first is idle in a transaction');
comes_to(0, 'which has kept none');
is($idle->query_safe("COMMIT; $narrow"), 6, 'and connects again');
$idle->query_safe('DISCARD ALL');
comes_to(0, 'DISCARD ALL closes kept connections');

# Every connection of the budget waits for a lock, and another call for them.
my $gate = $n1->background_psql('postgres');
$gate->query_safe('SELECT pg_advisory_lock(1)');
start_in_background($idle,
	$narrow =~ s/\{narrow\}/pg_advisory_xact_lock_shared(1), {narrow}/r);
$n1->poll_query_until('postgres', "$ours AND wait_event = 'advisory'", 6)
  or die;
fails_with(
	$coordinator,
	"SET scheduler.node_timeout = '200ms'; $narrow",
	'08006',
	qr/no connection fell free within 0.2 s/,
	'a call waits for at most node_timeout');
fails_with(
	$coordinator, "SET statement_timeout = 200; $narrow",
	'57014',
	qr/statement timeout/,
	'and can be canceled meanwhile');
is(sql(q{SELECT state, error FROM check_nodes() WHERE node = 'n1'}),
	'active|', 'check_nodes does not wait');
my $waiter = $coordinator->background_psql('postgres');
start_in_background($waiter, $narrow);
$gate->quit;
is_deeply(
	[ map { finish_in_background($_) } $idle, $waiter ],
	[ 6, '', 6, '' ],
	'it goes on when the others end');
$_->quit for $idle, $waiter;

sub crowd
{
	my ($name) = @_;
	$coordinator->pgbench('-n -c 16 -t 3',
		0, [qr{processed: 48/48}], [qr/\A\z/], $name,
		{ "110_$name" =~ s/\W/_/gr => <<~'SQL' });
		SELECT 1 / (count(*) = 12)::int FROM run('SELECT n FROM {wide}, pg_sleep(0.001)') AS part(n int);
		SQL
	return;
}
crowd('more sessions than the nodes allow');
log_in_as(q{user 'scarce'});
crowd('or than their role may have');

# Other clients fill the node.
comes_to(0, 'sessions that end leave nothing');
my $other = $n1->background_psql('postgres', extra_params => [qw(-U scarce)]);
$other->query_safe('SELECT');
like(
	sql(q{SELECT state, error FROM check_nodes() WHERE node = 'n1'}),
	qr/\Aactive\|.*too many connections for role/,
	'a full node stays active');
fails_with(
	$coordinator, $narrow, '08006',
	qr/too many connections for role/,
	'but is soon given up');
$other->quit;
$coordinator->poll_query_until('postgres',
	q{SELECT error IS NULL FROM check_nodes() WHERE node = 'n1'})
  or die;
is(sql($narrow), 6, 'until they leave');
log_in_as('DROP user');

# A server that lists two hosts
my ($host, $first, $second) = ($n1->host, $n1->port, $n2->port);
sql("ALTER SERVER n1 OPTIONS (SET host '$host,$host', SET port '$first,$second')"
);
freeze($n1);
is(sql(<<~'SQL'), "n2\nactive", 'a frozen host is passed over');
	SET scheduler.connect_timeout = '1s';
	SELECT DISTINCT name FROM run($$SELECT current_setting('cluster_name') FROM {narrow}$$) AS part(name text);
	SELECT state FROM check_nodes() WHERE node = 'n1';
	SQL
thaw();

# More nodes than descriptors
$coordinator->append_conf('postgresql.conf', 'max_files_per_process = 64');
$coordinator->restart;
my $own_port = $coordinator->port;
sql(<<~"SQL");
	CREATE TABLE one AS SELECT 1 AS n;
	SELECT format(\$\$CREATE SERVER %1\$s FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '$host', port '$own_port', dbname 'postgres');
		CREATE USER MAPPING FOR CURRENT_USER SERVER %1\$s;
		SELECT add_node(%1\$L, server => %1\$L), add_relation(%1\$L, buckets => 1, replicas => 0), add_shard(%1\$L, 0, 'one', ARRAY[%1\$L])\$\$, 'm' || i)
	FROM generate_series(1, 24) i \\gexec
	SQL
is( sql(q{SELECT count(*) FROM generate_series(1, 24) i, run('TABLE {m' || i || '}') AS part(n int)}
	),
	24,
	'kept connections give up their descriptors');
is(sql(q{SELECT count(*) FROM check_nodes() WHERE error IS NULL}),
	26, 'and nodes take turns at them');

done_testing();
