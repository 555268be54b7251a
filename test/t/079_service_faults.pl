# The service under locks, stalls, unannounced commits and other versions.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use LiveTest
  qw(start_server sql error_of await spawn await_event collect service_pid);

my $server = start_server('max_prepared_transactions = 1');
my $only_n1 = '"exclude": ["n2", "n3", "n4"]';

sub cancel_all { return sql('SELECT cancel_query(query_id) FROM queries') }

# Starts a session that has called the service, and runs the statements once
# the function that this also returns is called.
sub spawn_held
{
	my @statements = @_;
	my $gate = spawn('SELECT pg_advisory_lock(1)', 'SELECT pg_sleep(180)');
	await_event($gate, 'PgSleep');
	my $session = spawn("SELECT FROM take('n4')",
		'DO $$ BEGIN PERFORM pg_advisory_lock(1); END $$', @statements);
	await_event($session, 'advisory');
	return $session, sub {
		sql("SELECT pg_terminate_backend($gate->{pid})");
		collect($gate);
		await_event($session, 'Extension');
	};
}

my $waiter =
  spawn("SELECT wait_query(submit_items('{x}', options => '{$only_n1}'))");
await("SELECT waiting = 1 FROM node_activity WHERE node = 'n1'");
my $vacuum = spawn('VACUUM FULL nodes');
await_event($vacuum, 'relation');

# Now the service wants the nodes anew, which the worker cannot read.
kill 'STOP', $waiter->{pid};
sql("INSERT INTO resource_groups VALUES ('news')");
is(sql("SELECT report_lease(lease_id, 'finished') FROM take('n1')"),
	't', 'a worker does not queue behind VACUUM FULL');
kill 'CONT', $waiter->{pid};
is(collect($waiter), 'finished', 'so the submitter that holds it up goes on');
collect($vacuum);

my $service = service_pid();
my ($session, $release) = spawn_held("SELECT submit_items('{x}')");
kill 'STOP', $service;
$release->();
sql("SELECT pg_cancel_backend($session->{pid})");
like(collect($session), qr/canceling/, 'a submit is canceled once it is sent');
kill 'CONT', $service;
is(sql('SELECT count(*) FROM queries WHERE ended_at IS NULL'),
	0, 'and leaves no query running');

($session, $release) =
  spawn_held("SELECT report_lease(id, 'running') FROM held");
sql(qq{SELECT submit_items('{x}', options => '{$only_n1, "lease_timeout": "2s"}');
	CREATE TABLE held AS SELECT lease_id AS id, expires_at FROM take('n1');
	\\! kill -STOP $service});
$release->();
await('SELECT expires_at < now() FROM held');
kill 'CONT', $service;
like(collect($session), qr/t$/, 'a report that was sent in time counts');
cancel_all();

my %commits = (
	'as a replica' => 'SET session_replication_role = replica; %s',
	'in two phases' => q{BEGIN; %s; PREPARE TRANSACTION 'p';
		\c
		COMMIT PREPARED 'p'});
for my $how (sort keys %commits)
{
	sql(q{UPDATE nodes SET state = CASE WHEN name < 'n3' THEN 'active' ELSE 'down' END;
		SELECT submit_items('{x}', options => '{"locality_wait": -1}')});
	my ($busy, $idle) =
	  split /\n/,
	  sql('SELECT node FROM node_activity ORDER BY waiting DESC, node LIMIT 2');
	$session = spawn("SELECT path FROM take('$idle', 1, '60s')");
	await("SELECT idle_workers = 1 FROM node_activity WHERE node = '$idle'");
	sql(sprintf $commits{$how},
		"UPDATE nodes SET state = 'down' WHERE name = '$busy'");
	is(collect($session), 'x', "a commit $how wakes a worker");
	cancel_all();
}
sql("UPDATE nodes SET state = 'active'");

my @sleepers = map { spawn("SELECT path FROM take('n1', 1, '60s')") } 1 .. 5;
await("SELECT idle_workers = 5 FROM node_activity WHERE node = 'n1'");
sql("SELECT submit_items('{a,b,c,d,e}', options => '{$only_n1}')");
is(join('', sort map { collect($_) } @sleepers),
	'abcde', 'as many workers wake as there is work for');
cancel_all();

$session = spawn("SELECT take('n4', 1, '60s')");
await("SELECT idle_workers = 1 FROM node_activity WHERE node = 'n4'");
sql("UPDATE nodes SET node_id = 44, name = 'n44' WHERE name = 'n4'");
like(
	collect($session),
	qr/"n4" does not exist/,
	'a worker is told that its node is gone');
sql("UPDATE nodes SET name = 'n4' WHERE name = 'n44'");

sub kb_after_churn
{
	my ($rounds) = @_;
	sql(q{INSERT INTO nodes (name) SELECT 'x' || i FROM generate_series(1, 2000) i;
		SELECT take('n1'); DELETE FROM nodes WHERE name LIKE 'x%'; SELECT take('n1');}
		  x $rounds);
	return (slurp_file("/proc/$service/status") =~ /RssAnon:\s*(\d+)/)[0];
}
SKIP:
{
	skip 'memory cannot be measured here', 1
	  if $ENV{SANITIZE} || !-e "/proc/$service/status";
	my $before = kb_after_churn(2);
	cmp_ok(kb_after_churn(4) - $before, '<', 2000, 'removed nodes are freed');
}

my $module = sql("SELECT probin FROM pg_proc WHERE proname = 'take'");
sql("CREATE FUNCTION old_take(text, int, interval) RETURNS TABLE (lease_id bigint, query_id uuid)
		AS '$module', 'scheduler_take' LANGUAGE c;
	CREATE FUNCTION odd_take(text, int, interval) RETURNS TABLE (lease_id text)
		AS '$module', 'scheduler_take' LANGUAGE c");
sql("SELECT submit_items('{x,y,z}', options => '{$only_n1}')");
like(
	error_of("SELECT odd_take('n1', 3, '0')"),
	qr/ALTER EXTENSION scheduler UPDATE/,
	'a declaration that does not fit is refused');
is(sql("SELECT count(query_id) FROM old_take('n1', 3, '0')"),
	3, 'and one with fewer columns gets those');

# A copy of the library that differs only in its protocol's version.
SKIP:
{
	skip 'the library is preloaded', 2 if $ENV{PRELOAD};
	my ($path) = slurp_file("/proc/$service/maps") =~ m{(/\S+/scheduler\.so)};
	my $library = slurp_file($path);
	my ($ours, $other) = map { pack 'L', $_ } 0x5c4ed002, 0x5c4ed001;
	ok($library =~ s/\Q$ours\E/$other/g, 'the version is in the library');
	my $copy = PostgreSQL::Test::Utils::tempdir() . '/other.so';
	append_to_file($copy, $library);
	like(
		error_of(
			"CREATE FUNCTION other_cancel(uuid) RETURNS boolean
				AS '$copy', 'scheduler_cancel_query' LANGUAGE c;
			SELECT other_cancel(gen_random_uuid())"),
		qr/service runs another version.*pg_terminate_backend/s,
		'a session of another version is told what to do');
}
is(service_pid(), $service, 'the service lived through all that');

done_testing();
