# Where live work goes, and what becomes of it when its node does.
use strict;
use warnings;

use Test::More;

use LiveTest qw(start_server sql error_of await spawn collect drain);

start_server();
sql(q{SELECT add_relation('a', buckets => 16, replicas => 2);
	SELECT add_relation('b', colocate_with => 'a');
	SELECT add_relation('small', buckets => 1, replicas => 4)});

sub scan_plan
{
	my ($relation) = @_;
	return
	  qq{{"fragments": [{"id": 0, "root": {"op": "scan", "relation": "$relation"}}]}};
}

my $join = q{{"fragments": [{"id": 0, "root":
	{"op": "join", "type": "inner", "distribution": "colocate", "inputs": [
		{"op": "scan", "id": 0, "relation": "a"},
		{"op": "scan", "id": 1, "relation": "b"}]}}]}};

sub submit
{
	my ($plan, $policy) = @_;
	$policy //= 'balanced';
	return sql(qq{SELECT submit('$plan', '{"policy": "$policy"}')});
}

sub set_n1 { return sql("SELECT set_node_state('n1', '$_[0]')") }
sub state_of { return sql("SELECT wait_query('$_[0]', '0')") }

sub finish_one_on_n1
{
	return sql("SELECT report_lease(lease_id, 'finished') FROM take('n1')");
}

for my $policy (qw(balanced starrocks presto))
{
	my $query = submit(scan_plan('a'), $policy);
	finish_one_on_n1();
	my $lease = sql("SELECT lease_id FROM take('n1')");
	set_n1('down');
	is(sql("SELECT report_lease($lease, 'finished')"),
		'f', "$policy: a down node loses its leases");
	drain();
	is(state_of($query), 'finished', "$policy: the scan finishes");
	is( sql("SELECT count(*), count(*) FILTER (WHERE node = 'n1')
			 FROM query_splits JOIN shard_placements USING (relation, shard_id, node)
			 WHERE query_id = '$query' AND query_splits.state = 'finished'"),
		'16|1',
		"$policy: on other replicas");
	set_n1('active');

	$query = submit($join, $policy);
	sql("SELECT take('n1')");
	set_n1('blacklisted');
	drain();
	is( sql("SELECT count(*), count(DISTINCT (bucket, node)), bool_or(node = 'n1')
			 FROM query_splits WHERE query_id = '$query' AND state = 'finished'"),
		'32|16|f',
		"$policy: a bucket with nothing finished moves whole");
	set_n1('active');

	$query = submit($join, $policy);
	finish_one_on_n1();
	set_n1('down');
	drain();
	like(
		sql("SELECT state, error FROM queries WHERE query_id = '$query'"),
		qr/^failed\|.*"n1"/s,
		"$policy: a half-read bucket fails its query, naming the node");
	is( sql("SELECT string_agg(node || ' ' || state, ', ' ORDER BY state)
			 FROM query_splits WHERE query_id = '$query' AND bucket IN
				(SELECT bucket FROM query_splits
				 WHERE query_id = '$query' AND state = 'finished')"),
		'n1 canceled, n1 finished',
		"$policy: and is never shared");
	set_n1('active');
}

my $query = submit(scan_plan('a'));
set_n1('draining');
drain();
is( sql("SELECT count(*), bool_or(node = 'n1') FROM query_splits
		 WHERE query_id = '$query' AND state = 'finished'"),
	'16|f',
	"a draining node's waiting work goes to other replicas");
set_n1('active');

$query =
  submit(
	'{"fragments": [{"id": 0, "root": {"op": "scan", "id": 0, "open": true}}]}'
  );
set_n1('down');
like(
	error_of("SELECT add_splits('$query', 0, '{late}', hosts => '{n1}')"),
	qr/no usable node for split "late".*"n1" is down/,
	'a split for a node that has since gone is refused');
sql("UPDATE nodes SET state = 'down'");
like(
	error_of("SELECT add_splits('$query', 0, '{late}')"),
	qr/no usable node for split "late"/,
	'so is any split when all have gone');
sql("UPDATE nodes SET state = 'active'");
sql("SELECT add_splits('$query', 0, '{late}', hosts => '{n1}'), no_more_splits('$query', 0)"
);
drain();
is(state_of($query), 'finished', 'and can be added once the node is back');

$query = submit(scan_plan('a'));
sql("BEGIN; SELECT set_node_state('n1', 'down'); SELECT wait_query('$query', '0'); ROLLBACK"
);
is( sql("SELECT count(*) FROM query_splits WHERE query_id = '$query' AND node = 'n1'"
	),
	4,
	'a state that is not committed moves nothing');
drain();

$query = sql(
	q{BEGIN; SELECT add_node('phantom') \gset
	SELECT submit_items('{a,b,c,d,e}'); ROLLBACK});
drain();
is(state_of($query), 'finished', 'work leaves a node that is rolled back');

# The second worker is asleep, and nobody calls after the node goes down.
sql(q{SELECT add_relation('pair');
	SELECT add_shard('pair', nodes => '{n1,n2}')});
$query = submit(scan_plan('pair'));
my $first = sql("SELECT node FROM query_splits WHERE query_id = '$query'");
my $second = $first eq 'n1' ? 'n2' : 'n1';
my $sleeper = spawn(
	"SELECT report_lease(lease_id, 'finished') FROM take('$second', 1, '60s')");
await("SELECT idle_workers = 1 FROM node_activity WHERE node = '$second'");
sql("SELECT set_node_state('$first', 'down')");
is(collect($sleeper), 't', 'work moves to a sleeping worker');
sql("SELECT set_node_state('$first', 'active')");

# The same seed would send them all to one replica if load went unseen.
sql(    "SELECT submit('"
	  . scan_plan('small')
	  . q{', '{"seed": 1}') FROM generate_series(1, 4)});
is(sql("SELECT string_agg(waiting::text, ' ') FROM node_activity"),
	'1 1 1 1', 'queries on replicated data do not pile onto the same nodes');
drain();

my $only_n1 = q{options => '{"exclude": ["n2", "n3", "n4"]}'};
sql("SELECT submit_items(array_agg(i::text), $only_n1) FROM generate_series(1, 10000) i"
);
finish_one_on_n1() for 1 .. 3;
sql("SELECT submit_items('{short}', $only_n1)");
like(sql("SELECT path FROM take('n1', 2)"),
	qr/short/, 'a short query overtakes a long one');

done_testing();
