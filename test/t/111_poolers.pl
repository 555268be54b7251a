# Nodes behind PgBouncer, which logs clients in itself and then may queue them.
use strict;
use warnings;

use Pooler;
use ShardedCluster qw(start_node start_coordinator fails_with freeze thaw
  start_in_background finish_in_background);
use Test::More;

plan skip_all => 'PgBouncer is not installed' unless Pooler::program();

my $node = start_node('n1');
my $coordinator = start_coordinator($node);

sub sql { return $coordinator->safe_psql('postgres', $_[0]); }

$node->safe_psql('postgres', 'CREATE TABLE one AS SELECT 1 AS n');
sql(<<~'SQL');
	SELECT add_node('n1', server => 'n1', cores => 2);
	SELECT add_relation('pair', buckets => 2, replicas => 1), add_relation('single', buckets => 1, replicas => 1);
	UPDATE shards SET path = 'one';
	ALTER DATABASE postgres SET scheduler.connect_timeout = '1s';
	SQL

sub use_pooler
{
	my $pooler = Pooler->start($node, @_);
	sql(sprintf q{ALTER SERVER n1 OPTIONS (SET port '%d')}, $pooler->port);
	return $pooler;
}

sub count_of
{
	my ($from) = @_;
	return "SELECT count(*) FROM run('SELECT n FROM $from') AS part(n int)";
}

sub await_sleep
{
	$node->poll_query_until('postgres',
		q{SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'PgSleep'}
	) or die 'no query sleeps';
	return;
}

my $session = $coordinator->background_psql('postgres', on_error_stop => 0);
my $state =
  q{SELECT pg_backend_pid(), md5(string_agg(setting, ',' ORDER BY name)),
	(SELECT count(*) FROM pg_prepared_statements) FROM pg_settings};

for my $mode (qw(transaction session))
{
	my $pooler = use_pooler($mode, 1);
	my $before =
	  $node->safe_psql('postgres', $state, connstr => $pooler->connstr);

	is($session->query_safe(count_of('{pair}')),
		2, "$mode: two buckets share a pool of one");
	is(sql(count_of('{pair}')), 2, "$mode: and so does the next session");
	is($node->safe_psql('postgres', $state, connstr => $pooler->connstr),
		$before, "$mode: the pool's session is as it was");

	start_in_background($session, count_of('{single}, pg_sleep(2.5)'));
	await_sleep();
	is(sql('SELECT state FROM check_nodes()'),
		'active', "$mode: a busy node stays active");
	is(sql(count_of('{pair}')), 2, "$mode: a call waits for the pool");
	is_deeply(
		[ finish_in_background($session) ],
		[ 1, '' ],
		"$mode: a query that fills it is not taken for frozen");
}

use_pooler('transaction', 4);
fails_with(
	$coordinator,
	'SET statement_timeout = 300;' . count_of('{pair}, pg_sleep(600)'),
	'57014',
	qr/statement timeout/,
	'a call is canceled');
ok( $node->poll_query_until(
		'postgres',
		q{SELECT count(*) = 0 FROM pg_stat_activity WHERE wait_event = 'PgSleep'}
	),
	'and its queries end');

# The probe that finds room in the pool leaves a second session there.
start_in_background($session, count_of('{single}, pg_sleep(600)'));
await_sleep();
$node->poll_query_until(
	'postgres',
	q{SELECT count(*) > 0 FROM pg_stat_activity probe, pg_stat_activity long
	  WHERE probe.query = 'SELECT' AND probe.state = 'idle' AND long.wait_event = 'PgSleep' AND probe.query_start > long.query_start}
) or die 'no probe came';
freeze($node);
like(
	join('', finish_in_background($session)),
	qr/no answer within connect_timeout/,
	'a frozen node is noticed');
thaw();

done_testing();
