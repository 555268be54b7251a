# run_plan() while nodes fail, and what it leaves behind when it fails itself.
use strict;
use warnings;

use PlanTest qw(scan exchange fragment plan_of run_plan);
use ShardedCluster qw(start_sharded_cluster start_standby add_server fails_with
  freeze thaw start_in_background finish_in_background);
use Test::More;

my ($coordinator, @nodes) = start_sharded_cluster();
my ($n1, $n2, $n3) = @nodes;
my $session = $coordinator->background_psql('postgres', on_error_stop => 0);
my $pid = $session->query('SET work_mem = 64; SELECT pg_backend_pid()');

sub sql { return $coordinator->safe_psql('postgres', $_[0]); }

my $expected =
  sql('SELECT count(DISTINCT id % 5000), sum(total) FROM whole.orders');

# Regroups the orders.  Fragment $fragment hangs on the nodes where $stalls holds.
sub regroup
{
	my ($fragment, $stalls, $options) = @_;
	my %gate = (
		1 => 'true',
		2 => 'true',
		$fragment =>
		  "(SELECT CASE WHEN $stalls THEN pg_sleep(600) IS NULL ELSE true END)"
	);

	return 'SELECT sum(n), sum(total) FROM '
	  . run_plan(
		plan_of(
			fragment(exchange(gather => 1)),
			fragment(
				exchange(hash => 2),
				"SELECT count(DISTINCT k), sum(total) FROM {#2} WHERE $gate{1}",
				'n bigint, total numeric'),
			fragment(
				scan('orders'),
				"SELECT id % 5000, total FROM {orders} WHERE $gate{2}",
				'k bigint, total numeric',
				hash_by => ['k'])),
		'n bigint, total numeric',
		$options);
}

sub on { return "current_setting('cluster_name') ~ '$_[0]'"; }

sub await
{
	my ($server, $query) = @_;
	return $server->poll_query_until('postgres', $query)
	  || die "timed out: $query";
}

sub await_stall
{
	await($_,
		q{SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'PgSleep'}
	) for @_;
	return;
}

sub survives
{
	my ($sql, $warning, $name) = @_;
	my ($stdout, $stderr) = finish_in_background($session, $sql);
	is($stdout, $expected, "$name: the answer");
	like($stderr, $warning, "$name: the messages");
	return;
}

sub failed
{
	my ($node, $cause) = @_;
	return
	  qr/\A[^\n]*WARNING:  node "$node" failed: [^\n]*$cause[^\n]*\nDETAIL: [^\n]*\s*\z/;
}

my $scans = <<~'SQL';
	FROM query_attempts WHERE fragment_id = 2
	AND query_id = (SELECT query_id FROM queries ORDER BY submitted_at DESC LIMIT 1)
	SQL

start_in_background($session, regroup(1, on('n1')));
await_stall($n1);
await($coordinator, "SELECT count(*) = 12 $scans AND ended_at IS NOT NULL");
is( sql("SELECT sum(row_count), min(bytes) > 0, bool_and(ended_at > started_at) $scans"
	),
	'36000|t|t',
	'the views show the attempts of a running plan');
$n1->stop('immediate');
survives('', failed(n1 => 'closed the connection'), 'a consumer is killed');
is(sql("SELECT count(*) $scans"), 12, 'and no scan is repeated');
survives(
	regroup(1, 'false'),
	failed(n1 => 'connection to server'),
	'a node that is down from the start');
$n1->start;

start_in_background($session, regroup(2, on('n1'), '"connect_timeout": "2s"'));
await_stall($n1);
freeze($n1);
survives('', failed(n1 => 'connect_timeout'), 'a producer freezes');
is(sql("SELECT count(*) $scans AND node <> 'n1'"),
	12, 'and the others scan each bucket once');
thaw();

# A replica's own errors
my $count = q{SELECT count(DISTINCT id % 5000), sum(total)
	FROM run('SELECT id, total FROM {orders} ORDER BY note') AS part(id bigint, total numeric)};
for my $fault (
	[
		q{ALTER DATABASE postgres SET temp_file_limit = 0; ALTER DATABASE postgres SET work_mem = 64},
		'ALTER DATABASE postgres RESET ALL',
		'temp_file_limit'
	],
	[
		map({
				my $name = $_;
				join ';',
				  map { sprintf $name, $_ } grep { $_ % 3 != 2 } 0 .. 11
			} 'ALTER TABLE orders_%d RENAME TO gone_%1$d',
			'ALTER TABLE gone_%d RENAME TO orders_%1$d'),
		'does not exist'
	])
{
	my ($break, $mend, $cause) = @$fault;
	$n2->safe_psql('postgres', $break);
	survives(
		"DISCARD ALL; $count",
		failed(n2 => $cause),
		"run, when a replica says $cause");
	survives(
		regroup(1, 'false'),
		failed(n2 => $cause),
		"run_plan, when a replica says $cause");
	fails_with(
		$coordinator,
		regroup(1, 'false', '"exclude": ["n1"]'),
		'(?:53400|42P01)',
		qr/node "n2": fragment 2: .*$cause/,
		'with no replica left, that is the error');
	$n2->safe_psql('postgres', $mend);
}
$session->query('DISCARD ALL; SET work_mem = 64');

sql(q{UPDATE nodes SET location = 'west' WHERE name = 'n2'});
$n2->stop;
survives(
	$count =~ s/'\) AS/', '{"prefer_location": "west", "policy": "$_"}') AS/r,
	failed(n2 => 'connection to server'),
	"the preferred location is down, under $_"
) for qw(balanced starrocks presto);
$n2->start;

sub leaves_nothing
{
	my ($name) = @_;
	await($_,
		q{SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name = 'scheduler' AND state <> 'idle'}
	) for @nodes;
	return is(
		sql(q{SELECT count(*), (SELECT count(*) FROM queries WHERE state = 'running') FROM pg_ls_tmpdir()}
		),
		'0|0',
		"$name leaves nothing");
}

start_in_background($session, regroup(1, 'true'));
await_stall(@nodes);
isnt(sql('SELECT count(*) FROM pg_ls_tmpdir()'),
	0, 'a shuffle past work_mem is spooled to a file');
sql("SELECT pg_cancel_backend($pid)");
like(
	join('', finish_in_background($session)),
	qr/\A[^\n]*ERROR:  canceling statement/,
	'a plan is canceled');
leaves_nothing('a cancel');
like(
	join(
		'',
		finish_in_background(
			$session, regroup(1, '1 / (' . on('n[12]') . ')::int = 1'))),
	qr/node "n3": fragment 1: division by zero/,
	"one node's error ends the others' work");
leaves_nothing('an error');

# From here on, n1 has no copies elsewhere, but a standby.  Its first bucket is
# read, money moves from that to its last, and the server that is read is lost.
my $s1 = start_standby('s1', $n1);
add_server($coordinator, $s1);
sql(q{DELETE FROM replicas r USING shards s, nodes n WHERE (s.relation_id, s.shard_id, n.node_id) = (r.relation_id, r.shard_id, r.node_id)
		AND n.name <> 'n' || bucket % 3 + 1;
	SELECT add_standby('s1', 'n1', 's1')});
my $sleepers =
  q{SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'};
my $third_scan =
  q{(SELECT count(*) FROM pg_locks WHERE locktype = 'advisory') > 0 AND EXISTS (SELECT FROM {orders} WHERE tableoid = to_regclass('orders_9'))};
my @holders = map { $_->background_psql('postgres') } $n1, $s1;
$_->query('SELECT pg_advisory_lock(1)') for @holders;
start_in_background($session, regroup(2, $third_scan));
await($coordinator, "SELECT count(*) = 11 $scans AND ended_at IS NOT NULL");
my $read = sql("SELECT DISTINCT node $scans AND node ~ '1'");
like($read, qr/\A[ns]1\z/, 'one server of the family is read');
my ($lost, $other) = $read eq 'n1' ? ($n1, $s1) : ($s1, $n1);
await_stall($lost);
$_->quit for @holders;
$n1->safe_psql(
	'postgres',
	q{UPDATE orders_0 SET total = total - 1000 WHERE id = (SELECT min(id) FROM orders_0);
	UPDATE orders_9 SET total = total + 1000 WHERE id = (SELECT min(id) FROM orders_9)}
);
$n1->wait_for_catchup($s1);
sql("SELECT set_node_state('$read', 'down')");    # as check_nodes might, first
$lost->stop('immediate');
survives('', qr/WARNING:  node "$read" failed/, 'a transaction is seen whole');
is( sql("SELECT count(*) FILTER (WHERE node = '@{[ $other->name ]}'), count(*) FILTER (WHERE node ~ '[23]') $scans"
	),
	'4|8',
	"the family's scans are repeated, and no others");

$session->quit;
done_testing();
