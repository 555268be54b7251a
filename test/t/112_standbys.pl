# A copy is read only if it is current, and check_nodes says how far it is not.
use strict;
use warnings;

use ShardedCluster qw(start_node start_standby start_coordinator fails_with
  start_in_background finish_in_background);
use Test::More;

my $primary =
  start_node('n1', "wal_level = logical\nwal_retrieve_retry_interval = '50ms'");
$primary->safe_psql('postgres',
	'CREATE TABLE t (i int); CREATE PUBLICATION everything FOR TABLE t');
my $standby = start_standby('s1', $primary);
my $cascaded = start_standby('s2', $standby);
my $subscriber = start_node('copy');
my $coordinator = start_coordinator($primary, $standby, $cascaded, $subscriber);

sub sql { return $coordinator->safe_psql('postgres', $_[0]); }

sub configure
{
	my ($node, $setting) = @_;
	$node->append_conf('postgresql.conf', $setting);
	$node->reload;
	return;
}

my $rows = 0;

sub insert
{
	$primary->safe_psql('postgres', ($_[0] // '') . 'INSERT INTO t VALUES (1)');
	return ++$rows;
}

$subscriber->safe_psql(
	'postgres',
	sprintf
	  q{CREATE TABLE t (i int); CREATE SUBSCRIPTION sub CONNECTION '%s dbname=postgres' PUBLICATION everything},
	$primary->connstr);
sql(<<~'SQL');
	SELECT add_node(name, server => name) FROM unnest('{n1,s1,s2,copy}'::text[]) name;
	SELECT add_relation('t', buckets => 1, replicas => 0), add_shard('t', 0, 't', '{n1}');
	SQL

# Standbys that the catalog does not know as such
my $lagging =
  q{SELECT concat(string_agg(node, ' ' ORDER BY node)) FROM check_nodes() WHERE lag > '0'};

sub all_catch_up
{
	my ($name) = @_;
	return ok(
		$coordinator->poll_query_until(
			'postgres',
			q{SELECT count(*) = 3 FROM check_nodes() WHERE lag = '0'}),
		$name);
}

insert();
all_catch_up('current copies of an idle primary have no lag');

my $sender = $primary->safe_psql('postgres',
	q{SELECT pid FROM pg_stat_replication WHERE application_name = 's1'});
$subscriber->safe_psql('postgres', 'ALTER SUBSCRIPTION sub DISABLE');
$subscriber->poll_query_until('postgres',
	'SELECT pid IS NULL FROM pg_stat_subscription')
  or die;
kill 'STOP', $sender;
insert();
my $behind = sql($lagging);
kill 'CONT', $sender;
is( $behind,
	'copy s1 s2',
	'a silent sender, a stale upstream and a stopped subscription are noticed');
$subscriber->safe_psql('postgres', 'ALTER SUBSCRIPTION sub ENABLE');
all_catch_up('until they go on');
$subscriber->safe_psql('postgres', 'DROP SUBSCRIPTION sub');

# Declared standbys
sql(q{DELETE FROM nodes WHERE name <> 'n1'; SELECT add_standby('s1', 'n1', 's1'), add_standby('s2', 's1', 's2')}
);

sub read_sql
{
	my ($options) = @_;
	return
	  qq{SELECT * FROM run(\$\$SELECT count(*), current_setting('cluster_name') FROM {t}\$\$, '{$options}') AS part(n int, node text)};
}
my $on_s1 = '"exclude": ["n1", "s2"]';
my $impatient = '"connect_timeout": "1s"';

configure($standby,
	"recovery_min_apply_delay = '300ms'\ndefault_transaction_isolation = serializable"
);
is( insert() . '|s1',
	sql(read_sql($on_s1)),
	'a standby is waited for, whatever its default isolation');
is( insert('SET synchronous_commit = off;') . '|s1',
	sql(read_sql($on_s1)),
	'also for a commit that is not yet flushed');
configure($standby,
	"recovery_min_apply_delay = 0\ndefault_transaction_isolation = 'read committed'"
);
$standby->poll_query_until('postgres', 'SHOW recovery_min_apply_delay', '0')
  or die;

# Replay cancels a query on the standby, which is preferred.
configure($standby, 'max_standby_streaming_delay = 0');
sql(q{UPDATE nodes SET location = name});
my $session = $coordinator->background_psql('postgres', on_error_stop => 0);
start_in_background($session,
	read_sql('"prefer_location": "s1", "exclude": ["s2"]') =~
	  s/\{t\}/{t}, pg_sleep(600 * pg_is_in_recovery()::int)/r);
$standby->poll_query_until('postgres',
	q{SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'PgSleep'})
  or die;
$primary->safe_psql('postgres',
	'BEGIN; LOCK t; SELECT pg_current_xact_id(); COMMIT');
like(
	join('|', finish_in_background($session)),
	qr/\A$rows\|n1\|.*WARNING: .*"s1".*conflict with recovery/s,
	'a recovery conflict fails over');
$session->quit;

my $spread = <<~'SQL';
	SELECT string_agg(DISTINCT n || '|' || node, ' '), max(servers) FROM generate_series(1, 24) seed, LATERAL (
		SELECT min(n) AS n, min(node) AS node, count(DISTINCT node) AS servers FROM run_plan($${"fragments": [
			{"id": 0, "partitioning": "coordinator", "sql": "TABLE {#1}",
			 "root": {"op": "exchange", "id": 1, "type": "gather", "from": [1]}},
			{"id": 1, "root": {"op": "scan", "relation": "four"},
			 "sql": "SELECT count(*), current_setting('cluster_name') FROM {four}",
			 "columns": [{"name": "n", "type": "bigint"}, {"name": "node", "type": "text"}]}]}$$,
			jsonb_build_object('seed', seed, 'max_lag', %s)) AS part(n bigint, node text)) statement
	SQL
sql(q{SELECT add_relation('four', buckets => 4, replicas => 0); SELECT add_shard('four', b, 't', '{n1}') FROM generate_series(0, 3) b}
);
$cascaded->poll_query_until('postgres', 'SELECT count(*) FROM t', $rows) or die;
$standby->safe_psql('postgres', 'SELECT pg_wal_replay_pause()');
$standby->poll_query_until('postgres',
	'SELECT pg_get_wal_replay_pause_state()', 'paused')
  or die;
my $old = $rows;
insert();
$cascaded->poll_query_until('postgres', 'SELECT count(*) FROM t', $rows) or die;
like(
	sql(sprintf $spread, -1),
	qr/\A$rows\|n1( $rows\|s2)?\|1\z/,
	'a standby that is behind is passed over');
is( sql(sprintf $spread, q{'1h'}),
	"$old|s1 $rows|n1 $rows|s2|1",
	'max_lag lets it in; statements are spread, each on one server');
fails_with(
	$coordinator, read_sql("$on_s1, $impatient"),
	'08006',
	qr/"s1".*has not replayed/s,
	'it is not read for want of another');

# Without the primary
$primary->stop;
my (undef, $stdout, $stderr) =
  $coordinator->psql('postgres', read_sql($impatient));
is($stdout, "$rows|s2", 'the standby that is furthest on serves');
like(
	$stderr,
	qr/WARNING:  standby "s2" may lack the last commits of node "n1"/,
	'with a warning');
$primary->start;
$standby->safe_psql('postgres', 'SELECT pg_wal_replay_resume()');
is(sql(read_sql($on_s1)), "$rows|s1", 'the other catches up');

# It restarts with no commit to replay, and so no time of one.
$primary->safe_psql('postgres', 'CHECKPOINT');
$primary->wait_for_catchup($standby);
$standby->safe_psql('postgres', 'CHECKPOINT');
$standby->append_conf('postgresql.conf', "primary_conninfo = ''");
$standby->stop;
insert();
$standby->start;
my $started =
  $standby->safe_psql('postgres', 'SELECT pg_postmaster_start_time()');
is( sql(qq{SELECT lag > now() - '$started' FROM check_nodes() WHERE node = 's1'}
	),
	't',
	'a restart does not make a standby look fresh');

fails_with(
	$coordinator, read_sql("$on_s1, $impatient"),
	'08006',
	qr/has not replayed/,
	'cut off, it is not read');
$primary->stop;
fails_with(
	$coordinator, read_sql("$on_s1, $impatient"),
	'08006',
	qr/has not replayed/,
	'nor once the primary has gone with a commit that we saw');

done_testing();
