# Reads, writes, leased jobs and moves at once, while servers are killed, frozen
# and restarted.  One server fails at a time and standbys are synchronous, so
# every shard always has a current replica, and no read may fail.
use strict;
use warnings;

use List::Util qw(max sum0);
use Pooler;
use PostgreSQL::Test::Utils;
use ShardedCluster qw(start_node start_standby start_coordinator);
use SoakClient;
use Test::More;
use Time::HiRes qw(sleep);

my $seconds = $ENV{SCHEDULER_SOAK_SECONDS}
  or plan skip_all => 'scripts/soak runs this test';
srand 1;

my @primaries =
  map { start_node("n$_", "max_connections = 60\nautovacuum = on") } 1 .. 3;
my @standbys = map { start_standby("s$_", $primaries[ $_ - 1 ]) } 1 .. 3;
my @nodes = (@primaries, @standbys);
my $pooler = Pooler->start($primaries[0], 'transaction', 30);
my $coordinator = start_coordinator(@nodes);

sub sql { my ($text) = @_; return $coordinator->safe_psql('postgres', $text); }

for my $primary (@primaries)
{
	$primary->append_conf('postgresql.conf',
		"synchronous_standby_names = '*'\nsynchronous_commit = remote_apply");
	$primary->reload;
}
sql("ALTER SERVER n1 OPTIONS (SET port '@{[ $pooler->port ]}')");
sql(<<'SQL');
SELECT add_node('n' || i, server => 'n' || i), add_standby('s' || i, 'n' || i, 's' || i)
FROM generate_series(1, 3) i;

CREATE TABLE customers AS SELECT i AS customer, i % 7 AS region FROM generate_series(1, 300) i;
CREATE TABLE orders AS SELECT i AS id, i * 7 % 300 + 1 AS customer, i % 100 AS total FROM generate_series(1, 6000) i;
CREATE TABLE accounts AS SELECT customer, side, 0::bigint AS balance FROM customers, unnest('{1, -1}'::int[]) side;
CREATE TABLE events (id bigint);
CREATE TABLE acknowledged (id bigint);
SQL

my $join = q{
	SELECT region, count(*), sum(total) FROM orders JOIN customers USING (customer) GROUP BY 1 ORDER BY 1};
my $joined = sql($join);

sql(<<'SQL');
SELECT shard_table('customers', 'customer', 6), shard_table('orders', 'id', 6), shard_table('events', 'id', 6);
SELECT shard_table('accounts', 'customer', colocate_with => 'customers');
SELECT enable_distribution();
SQL

# A transfer stays within a customer, and so within one node's transaction.
my %invariants = (
	$join => $joined,
	'SELECT count(*), sum(balance) FROM accounts' => '600|0',
	'SELECT count(*) FROM (SELECT FROM accounts GROUP BY customer HAVING sum(balance) <> 0) s'
	  => 0,
	'SELECT count(*) - count(DISTINCT id) FROM events' => 0,
	'SELECT count(*) FROM acknowledged a WHERE NOT EXISTS (SELECT FROM events e WHERE e.id = a.id)'
	  => 0);
my @reads = sort keys %invariants;

sub read_rows
{
	my ($client, $round) = @_;
	my $read = $reads[ $round % @reads ];

	return $client->expect("SET scheduler.distribute = strict; $read",
		$invariants{$read});
}

sub write_rows
{
	my ($client, $round) = @_;

	$client->attempt(
		"UPDATE accounts SET balance = balance + side * $round WHERE customer = $round % 300 + 1"
	);
	return $client->attempt("INSERT INTO events VALUES ($round)")
	  && $client->expect("INSERT INTO acknowledged VALUES ($round)", '');
}

# Each of 20 jobs is finished once, though every first attempt at one fails.
sub run_jobs
{
	my ($client) = @_;
	my $id = $client->ask(
		"SELECT submit_items(array_agg(i::text)) FROM generate_series(1, 20) i"
	);
	my @finished;

	while ($client->ask("SELECT wait_query('$id', '0')") =~
		/^(?:starting|running)$/)
	{
		push @finished, split /\n/, $client->ask(
			q{
			WITH reported AS MATERIALIZED (
				SELECT path, outcome, report_lease(lease_id, outcome) AS counted
				FROM nodes, take(name, 5),
					 LATERAL (SELECT CASE WHEN (path, attempt) = ('7', 1) THEN 'failed' ELSE 'finished' END) o(outcome))
			SELECT path FROM reported WHERE counted AND outcome = 'finished'});
	}
	my $list = join ',', sort @finished;
	$client->complain("finished: $list") if $list ne join ',', sort 1 .. 20;
	return $client->expect("SELECT wait_query('$id', '0')", 'finished');
}

sub move_buckets
{
	my ($client, $round) = @_;
	my $relation = (qw(customers orders events))[ rand 3 ];

	sleep 1;
	$client->attempt('CALL rebalance()') if $round % 5 == 0;
	$client->attempt('SELECT clean_up_shards()');
	return $client->attempt(
		"SELECT move_bucket('$relation', $round % 6, 'n@{[ 1 + int rand 3 ]}')"
	);
}

sub freeze_for
{
	my ($node, $time) = @_;
	my @pids = (
		slurp_file($node->data_dir . '/postmaster.pid') =~ /^(\d+)/,
		split /\n/,
		$node->safe_psql('postgres', 'SELECT pid FROM pg_stat_activity'));

	kill 'STOP', @pids;
	sleep $time;
	kill 'CONT', @pids;
	return;
}

sub await_recovery
{
	$_->poll_query_until('postgres',
		"SELECT count(*) = 1 FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'"
	  )
	  || die 'no standby'
	  for @primaries;
	$primaries[$_]->wait_for_catchup($standbys[$_]) for 0 .. 2;
	sleep 1 until run_log([ qw(psql -Xc), 'SELECT', $pooler->connstr ]);
	return;
}

# What the clients' sessions and the service hold, and what they hold on the nodes.
sub measure
{
	my @pids = split /\n/, sql(
		q{
		SELECT pid FROM pg_stat_activity WHERE application_name LIKE 'soak %' OR backend_type LIKE 'scheduler%'}
	);
	my @descriptors = map { glob "/proc/$_/fd/*" } @pids;
	my $connections =
	  "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'";

	return {
		'memory in MB' => sum0(
			map { slurp_file("/proc/$_/status") =~ /RssAnon:\s*(\d+)/ } @pids
		) >> 10,
		'descriptors' => scalar(
			grep { (readlink($_) // '') !~ m{/(?:base|global)/\d} }
			  @descriptors),
		'connections' =>
		  sum0(map { $_->safe_psql('postgres', $connections) } @nodes),
		'temporary files' => sql('SELECT count(*) FROM pg_ls_tmpdir()')
	};
}

my %jobs = (
	'reader 1' => \&read_rows,
	'reader 2' => \&read_rows,
	writer => \&write_rows,
	worker => \&run_jobs,
	mover => \&move_buckets);
my @faults = (
	sub { $_[0]->stop('immediate'); sleep 2; $_[0]->start },
	sub { freeze_for($_[0], 1 + rand 12) },
	sub { $_[0]->restart });

await_recovery();
my %clients =
  map { $_ => SoakClient->start($_, $coordinator, $jobs{$_}) } keys %jobs;
my ($end, @samples) = (time + $seconds);
while (time < $end || @samples < 6)
{
	sleep 3;
	push @samples, measure();
	$faults[ @samples % @faults ]->($nodes[ rand @nodes ]);
	await_recovery();
}

diag scalar(@samples) . ' faults';
for my $name (sort keys %clients)
{
	my ($done, $complaints) = $clients{$name}->stop;

	diag "$name: $done rounds done";
	cmp_ok($done, '>', 0, "$name got work done");
	is(substr($complaints, 0, 4000),
		'', "$name saw no wrong answer, failed read or hang");
}

is(sql($_), $invariants{$_}, "at the end: $_") for @reads;
sql('SELECT clean_up_shards()');
is(sql('SELECT * FROM check_shards()'), '', 'the shards are in order');
unlike(
	slurp_file($_->logfile),
	qr/terminated by signal|TRAP:|PANIC:/,
	$_->name . ' did not crash') for $coordinator, @nodes;

# The sessions' caches take some minutes to fill.
my $slack = $seconds < 600 ? 40 : 16;

for my $name (sort keys %{ $samples[0] })
{
	my @values = map { $_->{$name} } @samples;
	my ($early, $late) = (max(splice @values, 0, @values / 2), max(@values));

	diag "$name: at most $early in the first half, $late in the second";
	cmp_ok($late, '<=', 1.25 * $early + $slack, "$name: flat");
}

done_testing();
