# Faults at random moments, and on connections that write.  SCHEDULER_FAULTS
# sets the number of random faults, and SCHEDULER_SEED their seed.
use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use ShardedCluster qw(start_node start_coordinator fails_with freeze thaw
  start_in_background finish_in_background);
use Test::More;
use Time::HiRes qw(usleep);

my @nodes = map {
	start_node($_, "max_connections = 10\nsuperuser_reserved_connections = 2")
} qw(n1 n2);
my ($n1, $n2) = @nodes;
my $coordinator = start_coordinator(@nodes);

sub sql { return $coordinator->safe_psql('postgres', $_[0]); }

sub nothing_runs
{
	my ($name) = @_;
	ok( $_->poll_query_until(
			'postgres',
			q{SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name = 'scheduler' AND state <> 'idle'}
		),
		"$name: nothing runs on " . $_->name) for @nodes;
	return;
}

$_->safe_psql('postgres',
	'CREATE TABLE part AS SELECT generate_series(1, 100) AS i')
  for @nodes;
sql(<<~'SQL');
	SELECT add_node(name, server => name, cores => 3) FROM unnest('{n1,n2}'::text[]) name;
	SELECT add_relation('t', buckets => 6, replicas => 2);
	UPDATE shards SET path = 'part';
	CREATE SEQUENCE checked;
	CREATE FUNCTION total(as_plan boolean) RETURNS numeric LANGUAGE plpgsql SET client_min_messages = error AS $f$
	BEGIN
		IF NOT as_plan THEN
			RETURN sum(i) FROM run('SELECT i FROM {t}, pg_sleep(0.002)') AS part(i int);
		END IF;
		RETURN sum(i) FROM run_plan($${"fragments": [
			{"id": 0, "partitioning": "coordinator", "sql": "TABLE {#1}",
			 "root": {"op": "exchange", "id": 1, "type": "gather", "from": [1]}},
			{"id": 1, "partitioning": "hash", "root": {"op": "exchange", "id": 2, "type": "hash", "from": [2]},
			 "sql": "SELECT i FROM {#2}", "columns": [{"name": "i", "type": "int"}]},
			{"id": 2, "root": {"op": "scan", "relation": "t"}, "sql": "SELECT i FROM {t}, pg_sleep(0.002)",
			 "columns": [{"name": "i", "type": "int"}], "hash_by": ["i"]}]}$$) AS part(i int);
	EXCEPTION WHEN query_canceled THEN
		RETURN 30300;
	END $f$;
	SQL

# Twelve sessions check their sums until told to stop, while n1 suffers.
my $seed = $ENV{SCHEDULER_SEED} // 1;
srand $seed;
my $directory = PostgreSQL::Test::Utils::tempdir();
append_to_file("$directory/script", <<~'SQL');
	\set as_plan random(0, 1)
	SELECT 1 / (total(:as_plan = 1) = 30300)::int, nextval('checked');
	SQL
my ($output, $errors) = ('', '');
my $crowd = IPC::Run::start(
	[
		qw(pgbench -n -c 12 -T 100000 -f), "$directory/script",
		"--random-seed=$seed", $coordinator->connstr('postgres')
	],
	'>',
	\$output,
	'2>',
	\$errors);

my ($postmaster) = slurp_file($n1->data_dir . '/postmaster.pid') =~ /^(\d+)/;
my $watcher = $n1->background_psql('postgres');
my @faults = (
	sub {
		$watcher->query(
			q{SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'scheduler' LIMIT 2}
		);
	},
	sub {
		$watcher->query(
			q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE application_name = 'scheduler' LIMIT 2}
		);
	},
	sub {
		sql(q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE application_name = 'pgbench' AND wait_event = 'Extension' LIMIT 1}
		);
	},
	sub { kill 'STOP', $postmaster; usleep(100_000); kill 'CONT', $postmaster; }
);
for (1 .. $ENV{SCHEDULER_FAULTS} // 30)
{
	usleep(rand 100_000);
	$faults[ rand @faults ]->();
}
$watcher->quit;
$n1->stop('immediate');
$n1->start;
my $checked = sql('SELECT last_value FROM checked');
ok( $coordinator->poll_query_until(
		'postgres', "SELECT last_value > $checked + 12 FROM checked"),
	'statements go on');
$crowd->kill_kill;

# A cancel may land just outside the function, which ends that session.
is( join('',
		grep { /error|fatal/i && !/canceling statement due to user request/ }
		  split /^/,
		$errors),
	'',
	"no statement fails or miscounts, with seed $seed");
nothing_runs('afterwards');
is(sql(q{SELECT total(true), total(false)}),
	'30300|30300', 'and the nodes still serve');

# Loans
sql(<<~'SQL');
	CREATE TABLE orders AS SELECT generate_series(1, 10) AS id;
	SELECT shard_table('orders', 'id', 2);
	SQL
my $stall =
  q{SELECT FROM run_on_shards('UPDATE {orders} SET id = id WHERE pg_sleep(600) IS NULL')};
my $session = $coordinator->background_psql('postgres', on_error_stop => 0);
my $pid = $session->query(
	q{SET scheduler.connect_timeout = '1s'; SELECT pg_backend_pid()});

sub start_stalling
{
	start_in_background($session, $stall);
	$n1->poll_query_until('postgres',
		q{SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'PgSleep'}
	) or die;
	return;
}

start_stalling();
sql("SELECT pg_cancel_backend($pid)");
like(
	join('', finish_in_background($session)),
	qr/canceling statement/,
	'a write is canceled');
nothing_runs('canceled');

start_stalling();
freeze($n1);
like(
	join('', finish_in_background($session)),
	qr/node "n1" failed: no answer within connect_timeout/,
	'a node freezes under a write');
thaw();
nothing_runs('thawed');

done_testing();
