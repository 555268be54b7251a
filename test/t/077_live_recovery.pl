# Live queries on nodes that are lost, slow, silent, draining or new.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use LiveTest qw(start_server sql error_of await drain);

start_server('scheduler.lease_timeout = 10min');
sql(slurp_file('test/fixtures.sql'));

my $task = q{'{"retry_policy": "task"}'};

sub start_with_nodes
{
	my ($letters) = @_;
	sql("SELECT cancel_query(query_id) FROM queries; CALL letter_nodes('$letters')"
	);
	return;
}

sub submit_jobs
{
	my ($count, $options) = @_;
	$options //= '{}';
	return sql(
		"SELECT submit_items(array_agg('job' || i), options => '$options')
		 FROM generate_series(1, $count) i");
}

sub finish_on
{
	my ($node, $count) = @_;
	return sql(
		"SELECT count(finish_lease(lease_id, '\"$node\"')) FROM take('$node', $count)"
	);
}

sub state_of { return sql("SELECT wait_query('$_[0]', '0')") }
sub set_down { return sql("SELECT set_node_state('$_[0]', 'down')") }

sub where_splits_are
{
	my ($query) = @_;
	return sql(
		"SELECT string_agg(node || count, ' ' ORDER BY node) FROM (SELECT node, count(*)
		 FROM query_splits WHERE query_id = '$query' GROUP BY node) s");
}

my $join = q{plan_of(exchange('gather', 1),
	joined('inner', 'partitioned', exchange('hash', 2), exchange('hash', 3)), scan('t'), scan('u'))};
for my $policy (qw(balanced starrocks presto))
{
	start_with_nodes('abc');
	my $query = sql(
		qq{SELECT add_relation('t', 6, 2), add_relation('u', 6, 2) \\gset
		SELECT submit($join, '{"policy": "$policy", "retry_policy": "task"}')});
	set_down('c');
	drain();
	is(state_of($query), 'finished', "$policy: a join survives a lost node");
}

# The root gathers a scan of four shards, two on each of b and c.
sub submit_gather
{
	my ($options) = @_;
	start_with_nodes('abc');
	return sql(
		qq{UPDATE nodes SET role = 'coordinator' WHERE name = 'a';
		CALL layout('t', 'bc bc bc bc');
		SELECT submit(plan_of(fragment(exchange('gather', 1), '{"partitioning": "coordinator"}'),
			scan('t')), $options)});
}

my $take_root = q{SELECT lease_id, inputs, task FROM take('a') \gset
	CREATE TEMP VIEW input AS SELECT i FROM jsonb_array_elements(:'inputs') i;};
my $senders = "SELECT string_agg(DISTINCT i ->> 'node', ' ') FROM input";

my $query = submit_gather($task);
is( sql("SELECT task #- '{splits,1}' #- '{splits,0,shard_id}' #- '{splits,0,bucket}' #- '{splits,0,scan_id}',
			jsonb_array_length(task -> 'splits'), scan_id, outputs, finish_lease(lease_id, '\"b\"')
		 FROM take('b', 9)"),
	'{"splits": [{"offset": 0, "relation": "t"}], "partitions": [], "output_partitions": 1}|2||[]|t',
	'a task is all the splits of an instance');
set_down('b');
finish_on('c', 9);
is( sql("$take_root SELECT count(*), min(i ->> 'output'), max(i ->> 'node') FROM input;
		 SELECT finish_lease(:lease_id, '{\"result\": 1}'), finish_lease(:lease_id, '2')"
	),
	"2|c|c\nt|f",
	'an output that is lost with its node is made again');
is( sql("SELECT fragment_id, node, outcome, output FROM query_attempts
		 WHERE query_id = '$query' AND (fragment_id = 0 OR node = 'b') ORDER BY 1"),
	qq{0|a|accepted|{"result": 1}\n1|b|lost|"b"},
	'query_attempts has the result, and what was lost');

submit_gather(q{'{"retry_policy": "task", "outputs_survive": true}'});
finish_on('b', 9);
set_down('b');
finish_on('c', 9);
is(sql("$take_root $senders"), 'b c', 'unless outputs survive');

submit_gather(q{'{}'});
finish_on('b', 9);
set_down('b');
finish_on('c', 9);
is(sql("$take_root $senders; SELECT :{?task}"),
	"b c\nf", 'without task retry, finished splits count as delivered');
submit_gather(q{'{}'});
set_down('b');
finish_on('c', 9);
like(
	error_of(
		"$take_root SELECT report_lost_input(:lease_id, gen_random_uuid())"),
	qr/cannot be made again.*retry_policy/s,
	'and no input can be reported lost');
submit_gather(q{'{}'});
set_down('b');
finish_on('c', 9);
is(sql("$take_root $senders"), 'c', 'an aborted sender is no input');

$query = submit_gather(q{'{"retry_policy": "task", "max_attempts": 1}'});
finish_on($_, 9) for qw(b c);
my ($lease, $sender) = split /\|/,
  sql("SELECT lease_id, inputs -> 0 ->> 'instance_id' FROM take('a')");
my $attempts =
  "SELECT string_agg(outcome::text, ' ' ORDER BY fragment_id, started_at)
	FROM query_attempts WHERE query_id = '$query'";
like(
	error_of("SELECT finish_lease($lease, to_jsonb(repeat('x', 65525)))"),
	qr/larger than 64 kB/,
	'an output has a limit');
like(
	error_of("SELECT report_lost_input($lease, NULL)"),
	qr/must not be null/,
	'a lost input needs its instance');
is( sql("SELECT report_lost_input($lease, gen_random_uuid()), report_lost_input(1, '$sender')"
	),
	'f|f',
	'an unknown instance or lease gives false');
is( sql("CREATE ROLE other; GRANT USAGE ON SCHEMA scheduler TO other;
		GRANT EXECUTE ON FUNCTION finish_lease, report_lost_input TO other; SET ROLE other;
		SELECT finish_lease($lease, '1'), report_lost_input($lease, '$sender')"),
	'f|f',
	"so does another role's lease");
is( sql($attempts),
	'running accepted accepted',
	'none of which changed anything');
is( sql("SELECT report_lost_input($lease, '$sender'), finish_lease($lease, '1')"
	),
	't|f',
	'a lost input ends the lease');
is( sql("SELECT count(finish_lease(lease_id, (repeat('[', 8000) || repeat(']', 8000))::jsonb))
		 FROM nodes, take(name, 9) WHERE name <> 'a'") > 0,
	1,
	'its sender runs again');
is( sql("SELECT finish_lease(lease_id, to_jsonb(repeat('x', 65524))) FROM take('a')"
	),
	't',
	'and then the reader, at no cost');

# Each of several consumers gets the long list, which the service sends once.
start_with_nodes('ab');
sql(q{SELECT add_relation('t', 40, 2);
	SELECT submit(plan_of(exchange('gather', 1), exchange('hash', 2), scan('t')),
		'{"retry_policy": "task", "max_task_splits": 1}');
	SELECT finish_lease(lease_id, to_jsonb(lease_id))
	FROM (SELECT lease_id FROM nodes, take(name, 20) OFFSET 0) t});
is( sql(q{SELECT count(*), count(DISTINCT inputs), min(jsonb_array_length(inputs)),
			count(DISTINCT task -> 'partitions') FROM nodes, take(name)}),
	'2|1|40|2',
	'consumers share their inputs, and differ in partitions');

start_with_nodes('a');
$query = submit_jobs(3);
sql("INSERT INTO nodes (node_id, name) VALUES (2, 'b')");
is(sql("SELECT count(*) > 0 FROM take('b', 9, '60s')"),
	't', 'a new node gets work');
set_down('a');
is(where_splits_are($query), 'b3', 'and saves the query');

start_with_nodes('ab');
set_down('b');
$query = submit_jobs(3);
sql("SELECT set_node_state('b', 'active')");
set_down('a');
is(where_splits_are($query), 'b3', 'so does one that comes back');

start_with_nodes('ab');
$query = submit_jobs(20, '{"locality_wait": -1}');
$lease = sql("SELECT lease_id FROM take('a')");
sql("SELECT set_node_state('a', 'draining')");
is(finish_on('b', 99), 19, 'a draining node sheds what is not leased');
is(sql("SELECT report_lease($lease, 'finished'), wait_query('$query')"),
	't|finished', 'and finishes the rest');

my $fail =
  "SELECT name, report_lease(lease_id, 'failed', 'boom', retry_after => %s)
	FROM nodes, take(name) LIMIT 1";
start_with_nodes('ab');
submit_jobs(1);
sql(sprintf $fail, "'1 h'");
is(sql('SELECT count(*) FROM nodes, take(name)'),
	0, 'a retry waits for retry_after');
$query = submit_jobs(1);
my ($first) = split /\|/, sql(sprintf $fail, 'NULL');
is(sql("SELECT count(*) FROM take('$first')"), 0, 'and leaves the node');
is(sql('SELECT attempt FROM nodes, take(name)'), 2, 'for another');
is( sql("SELECT attempt, reason, outcome, error FROM query_attempts
		 WHERE query_id = '$query' ORDER BY 1"),
	"1|first|failed|boom\n2|retry|running|",
	'query_attempts shows both');

start_with_nodes('a');
$query = submit_jobs(3, '{"max_attempts": 1, "on_failure": "continue"}');
sql(sprintf $fail, 'NULL');
drain();
is( sql("SELECT state, error, count(*) FROM query_splits WHERE query_id = '$query'
		 GROUP BY 1, 2 ORDER BY 1"),
	"failed|boom|1\nfinished||2",
	'other jobs can go on after one has failed');
like(sql("SELECT state, error FROM queries WHERE query_id = '$query'"),
	qr/^failed\|.*\b1\b/, 'and the query says how many did');

start_with_nodes('abc');
submit_jobs(30, '{"locality_wait": "300ms"}');
sql("SELECT take('c')");
finish_on($_, 10) for qw(a b);
is(sql("SELECT count(*) FROM take('a', 1, '60s')"),
	1, 'a sleeping worker takes from a slow node');

start_with_nodes('ab');
$query = submit_jobs(6, '{"speculate_after": 2, "locality_wait": -1}');
$lease = sql("SELECT lease_id FROM take('a')");
sql("SELECT report_leases(array_agg(lease_id), 'finished') FROM (
	SELECT lease_id FROM take('b', 3) UNION ALL SELECT lease_id FROM take('a', 2)) t"
);
is( sql("SELECT report_lease(lease_id, 'finished'), report_lease($lease, 'finished')
		 FROM take('b', 1, '60s')"),
	't|f',
	'a straggler is repeated, and the first to finish counts');

start_with_nodes('abc');
$query = submit_jobs(30, '{"node_silence": "300ms", "locality_wait": -1}');
is( sql(q{DO $$ BEGIN
			WHILE (SELECT problem IS NULL FROM node_activity WHERE node = 'c') LOOP
				PERFORM report_lease(lease_id, 'running') FROM query_splits WHERE lease_id > 0;
				PERFORM take(node, 99) FROM unnest('{a,b}'::text[]) node;
			END LOOP;
		END $$;
		SELECT problem ~ 'silent', waiting FROM node_activity WHERE node = 'c'}),
	't|0',
	'a node without workers loses its work, and node_activity says why');

# Node c takes a job of one query, and is then found silent by another.
start_with_nodes('abc');
submit_jobs(3, '{"lease_timeout": "1s"}');
sql(q{SELECT take('c')});
submit_jobs(1, '{"node_silence": "100ms", "exclude": ["a", "b"]}');
await(q{SELECT count(*) > 0 FROM query_attempts WHERE error ~ 'expired'});
await(
	q{SELECT count(*) = 0 FROM queries WHERE ended_at IS NULL AND split_count = 1}
);
is(sql(q{SELECT problem ~ 'silent' FROM node_activity WHERE node = 'c'}),
	't', 'a lease that expires is no sign of life');

done_testing();
