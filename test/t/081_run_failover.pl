# run() while nodes fail, and what it leaves behind when it fails itself.
use strict;
use warnings;

use ShardedCluster
  qw(start_sharded_cluster fails_with freeze thaw start_in_background finish_in_background);
use Test::More;

my ($coordinator, @nodes) = start_sharded_cluster();
my ($n1, $n2, $n3) = @nodes;
my $session = $coordinator->background_psql('postgres', on_error_stop => 0);
my $pid = $session->query('SET work_mem = 64; SELECT pg_backend_pid()');

my $digest = q{SELECT count(*), md5(string_agg(id || note, '' ORDER BY id))};
my $expected = $coordinator->safe_psql('postgres', "$digest FROM whole.orders");

# Reads every order.  Nodes that match $stalled hang after 1500 rows of a bucket.
sub scan
{
	my ($options, $stalled) = @_;
	$stalled //= 'none';
	return <<~"SQL";
		$digest FROM run(\$\$
			SELECT id, note FROM (SELECT *, row_number() OVER () AS n FROM {orders}) o
			WHERE CASE WHEN n = 1500 AND current_setting('cluster_name') ~ \$1
					   THEN pg_sleep(600) IS NULL ELSE true END\$\$,
			'{$options}', '{$stalled}') AS part(id bigint, note text)
		SQL
}

sub await_stall
{
	$_->poll_query_until('postgres',
		q{SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'PgSleep'}
	  )
	  or die 'no query stalled'
	  for @_;
	return;
}

sub survives
{
	my ($sql, $warning, $name) = @_;
	my ($stdout, $stderr) = finish_in_background($session, $sql);
	is($stdout, $expected, "$name: every row, once");
	like($stderr, $warning, "$name: the messages");
	return;
}

sub n1_failed
{
	my ($cause) = @_;
	return
	  qr/\A[^\n]*WARNING:  node "n1" failed: [^\n]*(?:$cause)[^\n]*\nDETAIL: [^\n]*\s*\z/;
}

my $busy =
  q{SELECT count(*) FROM pg_stat_activity WHERE application_name = 'scheduler' AND state <> 'idle'};
my $silence = qr/\A\s*\z/;

survives(scan(''), $silence, 'no failure');
$n1->restart;
survives(scan(''), $silence, 'a node restarted between calls');

$n1->stop;
survives(
	scan(qq{"policy": "$_", "connections_per_node": 2}),
	n1_failed('connection to server'),
	"a stopped node, under $_") for qw(balanced starrocks presto);
is( (   finish_in_background(
			$session, q{SELECT count(*) FROM generate_series(1, 20) i,
		run('SELECT 1 FROM {regions}', jsonb_build_object('seed', i)) AS part(n int)})
	)[0],
	100,
	'a replicated relation is read elsewhere too');
survives(
	scan('"max_attempts": 1'),
	n1_failed('connection to server'),
	'a lost node costs no attempt');

# Buckets 0, 3, 6 and 9 lie on these two alone.
$n2->stop;
fails_with(
	$coordinator,
	scan(''),
	'08006',
	qr/bucket [0369] of relation "orders"\nDETAIL:  Node "n1" failed: connection.*\nNode "n2" failed: connection/,
	'both replicas gone');
fails_with(
	$coordinator,
	scan('"exclude": ["n1"]'),
	'08006',
	qr/bucket [0369] of relation "orders"\nDETAIL: .*"n1".*excluded.*\nNode "n2" failed/,
	'one excluded and one gone');
$_->start for $n1, $n2;

start_in_background($session, scan('"connections_per_node": 2', 'n1'));
await_stall($n1);
$n1->stop('immediate');
survives(
	'',
	n1_failed('closed the connection'),
	'a node killed while it sends rows');
$n1->start;

start_in_background($session, scan('', 'n1'));
await_stall($n1);
$n1->safe_psql('postgres',
	q{SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'}
);
survives(
	'',
	n1_failed('administrator command'),
	'a session terminated while it sends rows');

start_in_background($session, scan('"node_timeout": "3s"', 'n1'));
survives(
	'',
	n1_failed('node_timeout of 3 s'),
	'a session that hangs while it sends rows');
$n1->poll_query_until('postgres', $busy, '0') or die 'the session goes on';

start_in_background($session,
	scan('"connect_timeout": "2s", "node_timeout": 0', 'n1'));
await_stall($n1);
freeze($n1);
survives(
	'',
	n1_failed('connect_timeout of 2 s'),
	'a node frozen while it sends rows');
survives(
	scan('"connect_timeout": "2s"'),
	n1_failed('connect_timeout of 2 s'),
	'a node frozen before we connect');
thaw();
ok($n1->poll_query_until('postgres', $busy, '0'),
	'its query ends when it thaws');

survives(scan(''), $silence, 'a node that is back');
freeze($n1);
survives(
	scan('"connect_timeout": "2s"'),
	n1_failed('connect_timeout of 2 s'),
	'a node frozen with a kept connection');
thaw();

# n1 is held up in its first bucket until the others have done all the rest.
my $holder = $n1->background_psql('postgres');
$holder->query('SELECT pg_advisory_lock(1)');
start_in_background(
	$session, q{SELECT count(*) FILTER (WHERE node = 'n1'), count(*) FROM run($$
	SELECT current_setting('cluster_name') FROM pg_advisory_xact_lock_shared(1), {orders} LIMIT 1$$) AS part(node text)}
);
ok( $coordinator->poll_query_until(
		'postgres',
		q{SELECT count(*) = 11 FROM query_splits JOIN queries q USING (query_id)
	WHERE q.state = 'running' AND query_splits.state = 'finished'}),
	'the views follow a call');
$holder->quit;
is((finish_in_background($session))[0],
	'1|12', "idle nodes take a slow node's waiting buckets");

# Blacklists nodes while n1 hangs.  The runtime hears of it with the next
# report, which n2 holds back until then.
sub blacklist_during_scan
{
	my ($names) = @_;
	my $gate = $n2->background_psql('postgres');
	$gate->query('SELECT pg_advisory_lock(1)');
	start_in_background($session,
		scan('', 'n1') =~
		  s/\{orders\}/pg_advisory_xact_lock_shared(1), {orders}/r);
	await_stall($n1);
	$coordinator->safe_psql('postgres',
		"UPDATE nodes SET state = 'blacklisted' WHERE name ~ '$names'");
	$gate->quit;
	return;
}

blacklist_during_scan('n1');
survives('', $silence, 'a node blacklisted while it sends rows');
$coordinator->safe_psql('postgres', q{UPDATE nodes SET state = 'active'});
blacklist_during_scan('n');
like(
	join('', finish_in_background($session)),
	qr/\A[^\n]*ERROR: .*node "n\d"/si,
	'with all of them blacklisted, the call fails');
$coordinator->safe_psql('postgres', q{UPDATE nodes SET state = 'active'});

$n1->safe_psql('postgres',
	'CREATE ROLE scarce LOGIN CONNECTION LIMIT 1 IN ROLE pg_read_all_data');
$session->query(
	q{ALTER USER MAPPING FOR CURRENT_USER SERVER n1 OPTIONS (user 'scarce')});
$session->query(scan('"exclude": ["n2"]'));
survives(scan('"connections_per_node": 4, "exclude": ["n2"]'),
	$silence, 'a node with fewer connections than we want');

sub counts_silently
{
	my ($query, $options, $rows, $name) = @_;
	my $sql = "SELECT count(*) FROM run('$query', '{$options}') AS part(n int)";

	return is_deeply([ finish_in_background($session, $sql) ], [ $rows, '' ],
		$name);
}
counts_silently(
	'SELECT 1 FROM {orders} LIMIT 1',
	'"connections_per_node": 4, "exclude": ["n2"]',
	12, 'the one connection falls idle before the others are refused');
counts_silently(
	'SELECT 1 FROM {regions}, pg_sleep(5)',
	'"connect_timeout": "2s", "exclude": ["n2", "n3"]',
	5, 'a long query on a node that is full but alive');
$session->query(
	q{ALTER USER MAPPING FOR CURRENT_USER SERVER n1 OPTIONS (DROP user)});

sub nothing_runs
{
	my ($name) = @_;
	ok( $_->poll_query_until('postgres', $busy, '0'),
		"$name: nothing runs on " . $_->name) for @nodes;
	return;
}

start_in_background($session, scan('"connections_per_node": 2', 'n'));
await_stall(@nodes);
$coordinator->safe_psql('postgres', "SELECT pg_cancel_backend($pid)");
like(
	join('', finish_in_background($session)),
	qr/\A[^\n]*ERROR:  canceling statement due to user request/,
	'a call is canceled');
nothing_runs('canceled');

fails_with(
	$coordinator, 'SET statement_timeout = 1000;' . scan('', 'n'),
	'57014',
	qr/statement timeout/,
	'a call times out');
nothing_runs('timed out');

start_in_background($session, scan('', 'n'));
await_stall(@nodes);
freeze($n1);
$coordinator->safe_psql('postgres', "SELECT pg_cancel_backend($pid)");
like(
	join('', finish_in_background($session)),
	qr/canceling statement/,
	'a frozen node does not hold up a cancel');
thaw();
nothing_runs('canceled and thawed');

# A node's error, ours about a row, and a bucket that is lost, in turn.
$session->query(<<~'SQL');
	CREATE SERVER absent FOREIGN DATA WRAPPER postgres_fdw;
	CREATE USER MAPPING FOR CURRENT_USER SERVER absent;
	SELECT add_node('absent', server => 'absent');
	INSERT INTO relations (name) VALUES ('lost');
	SELECT add_shard('lost', path => 'lost', nodes => '{absent}');
	CREATE FUNCTION fail(calls int) RETURNS int LANGUAGE plpgsql SET client_min_messages = error AS $$
	DECLARE
		queries text[] := ARRAY['SELECT 1 / 0 FROM {orders}', 'SELECT region FROM {regions}', 'SELECT 1 FROM {lost}'];
		failures int := 0;
	BEGIN
		FOR i IN 1..calls LOOP
			BEGIN
				PERFORM FROM run(queries[i % 3 + 1]) AS part(n int);
			EXCEPTION WHEN division_by_zero OR invalid_text_representation OR connection_failure THEN
				failures := failures + 1;
			END;
		END LOOP;
		RETURN failures;
	END $$;
	SQL
$session->query(sprintf q{ALTER SERVER absent OPTIONS (host '%s', port '1')},
	$n1->host);
SKIP:
{
	skip 'no /proc', 3 unless -e "/proc/$pid/status";
	my $usage = q{SELECT (SELECT count(*) FROM pg_ls_dir('/proc/self/fd') fd),
		substring(pg_read_file('/proc/self/status') FROM 'RssAnon:\s*(\d+)')};
	$session->query("$usage; SELECT fail(100)");
	my ($files, $kilobytes) = split /\|/, $session->query($usage);
	is(scalar $session->query('SELECT fail(1000)'), 1000, '1000 calls fail');
	my ($files_after, $kilobytes_after) = split /\|/, $session->query($usage);

	# Whether a node's connection is kept depends on when it was canceled.
	cmp_ok($files_after, '<=', $files + @nodes, 'no socket has leaked');
	cmp_ok($kilobytes_after - $kilobytes, '<', 256, 'no memory has leaked');
}
survives(scan(''), $silence, 'the session afterwards');

start_in_background($session, scan('', 'n'));
await_stall(@nodes);
$coordinator->safe_psql('postgres', "SELECT pg_terminate_backend($pid)");
nothing_runs('terminated');
ok( $coordinator->poll_query_until(
		'postgres', q{SELECT count(*) = 0 FROM queries WHERE state = 'running'}
	),
	'no live query is left');
$session->{run}->kill_kill;

done_testing();
