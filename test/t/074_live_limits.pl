# The limits on live queries, just below and just above.
use strict;
use warnings;

use Test::More;

use LiveTest qw(start_server sql error_of service_pid);
use MemoryCap qw(cap_memory);

cap_memory(start_server());

my $open =
  q{'{"fragments": [{"id": 0, "root": {"op": "scan", "id": 0, "open": true}}]}'};

sub cancel_all
{
	return sql(
		'SELECT count(cancel_query(query_id)) FROM queries WHERE ended_at IS NULL'
	);
}

is(sql("SELECT count(submit_items('{a}')) FROM generate_series(1, 10000)"),
	10000, '10,000 live queries');
my $service = service_pid();
like(
	error_of("SELECT submit_items('{a}')"),
	qr/at most 10000 live queries/,
	'and no more');
is(cancel_all(), 10000, 'the refusal changed nothing');
is(sql('SELECT count(*) FROM queries'), 1000, '1,000 are remembered');

my $query = sql("SELECT submit($open)");
sql("SELECT submit_items(array_fill('a'::text, '{1999998}'))");
like(
	error_of("SELECT add_splits('$query', 0, '{a,b,c}')"),
	qr/at most 2000000 splits/,
	'splits past the limit are refused');
is(sql("SELECT add_splits('$query', 0, '{a,b}')"),
	2, 'as a whole, and those up to it are not');
like(
	error_of("SELECT submit_items('{a}')"),
	qr/at most 2000000 splits/,
	'so is a submission');
sql("SELECT report_lease(lease_id, 'finished') FROM take('n1', 3)");
is(sql("SELECT add_splits('$query', 0, '{c,d,e}')"),
	3, 'finished splits do not count');
is(cancel_all(), 2, 'the others went on');

# Loading this map would give another error.  Its paths are copied compressed.
sql(q{SELECT add_relation('wide', distribution => 'random', external => true);
	CREATE TABLE long AS SELECT repeat('x', 65536) AS path;
	INSERT INTO shards (relation_id, shard_id, path)
	SELECT relation_id, i, path FROM relations, long, generate_series(1, 25000) i}
);
like(
	error_of(
		q{SELECT submit('{"fragments": [{"id": 0, "root": {"op": "scan", "relation": "wide"}}]}')}
	),
	qr/at most 1024 MB/,
	'a relation that cannot fit is refused before it is loaded');

# A lease too large to hand out must not keep the node from other queries' work.
sub shuffle
{
	my ($buckets) = @_;
	return sql(
		qq{SELECT submit('{"fragments": [
			{"id": 0, "bucket_count": $buckets, "root":
				{"op": "join", "type": "inner", "distribution": "bucket_shuffle", "inputs": [
					{"op": "scan", "splits": [{"path": "probe", "bucket": 0}]},
					{"op": "exchange", "type": "bucket_shuffle", "from": [1]}]}},
			{"id": 1, "root": {"op": "scan", "splits": [{"path": "build", "hosts": ["n1"]}]}}]}')}
	);
}
$query = shuffle(100_001);
shuffle(100_000);
is(sql("SELECT jsonb_array_length(outputs) FROM take('n1', 2)"),
	100_000, 'a lease has up to 100,000 outputs');
like(
	sql("SELECT error FROM queries WHERE query_id = '$query'"),
	qr/more than 100000 addresses/,
	'with more, its own query fails');
cancel_all();

$query = sql(
	"SELECT submit_items(array_agg(repeat('x', 200) || i))
	FROM generate_series(1, 50000) i");
is( sql("SELECT count(*), count(DISTINCT path) FROM query_splits WHERE query_id = '$query'"
	),
	'50000|50000',
	'a view that comes in several pages has each row once');
sql("SELECT report_lease(lease_id, 'failed', repeat('e', 5000)) FROM take('n1')"
);
is( sql("SELECT max(length(error)) FROM query_splits WHERE query_id = '$query'"
	),
	2000,
	'a long error is cut');
cancel_all();

sub report_ids
{
	my ($count) = @_;
	return
	  "SELECT cardinality(report_leases(array_fill(1::bigint, '{$count}'), 'finished'))";
}
is(sql(report_ids(2_000_000)), 2_000_000, '2,000,000 ids in a report');
like(error_of(report_ids(2_000_001)), qr/at most 2000000 leases/,
	'and no more');

sql(q{SELECT submit(jsonb_build_object('fragments', ARRAY[jsonb_build_object(
		'id', 0, 'payload', repeat('x', 1 << 20), 'root', jsonb_build_object('op', 'scan', 'splits',
			ARRAY(SELECT jsonb_build_object('path', i::text, 'hosts', '{n1}'::text[]) FROM generate_series(1, 65) i)))]),
		'{"initial_splits_per_node": 65}')});
is(sql("SELECT count(*) FROM take('n1', 65);" x 2),
	"64\n1", 'a take stops at 64 MB, and the next has the rest');
cancel_all();

sql("SELECT cancel_query(submit_items(ARRAY[path]))
	FROM repeat('x', 15 << 20) path, generate_series(1, 9)");
is(sql('SELECT count(*) FROM queries'), 8, 'history keeps what fits in 256 MB');

# A chain of 1,500 shuffles, each onto so many of 1,000 nodes.
sub submit_chain
{
	my ($width) = @_;
	return error_of(
		qq{SELECT submit(jsonb_build_object('fragments', jsonb_agg(
			jsonb_build_object('id', i, 'root', CASE i WHEN 1500 THEN '{"op": "values"}'
				ELSE jsonb_build_object('op', 'exchange', 'type', 'hash', 'from', ARRAY[i + 1]) END))),
			'{"hash_partition_count": $width}')
		FROM generate_series(0, 1500) i});
}
sql("SELECT add_node('n' || i) FROM generate_series(5, 1000) i");
like(submit_chain(1000), qr/at most 1024 MB/, 'instances count as memory');
is(submit_chain(2), '', 'but only those that a query would have');
is(cancel_all(), 1, 'the refusal left no query');

# The root reads 100 fragments that run on every node, and so many more.
sub gather
{
	my ($more) = @_;
	return sql(
		qq{SELECT submit(jsonb_build_object('fragments', jsonb_agg(jsonb_build_object('id', i, 'root', CASE
			WHEN i = 0 THEN jsonb_build_object('op', 'exchange', 'type', 'gather',
				'from', ARRAY(SELECT generate_series(1, 100 + $more)))
			WHEN i <= 100 THEN '{"op": "scan", "nodes": "all"}' ELSE '{"op": "values"}' END))),
			'{"stream_inputs": true}')
		FROM generate_series(0, 100 + $more) i});
}
my $inputs = "SELECT max(jsonb_array_length(inputs))
	FROM query_instances i, take(i.node, 1000) WHERE i.query_id = '%s' AND i.fragment_id = 0";
is(sql(sprintf $inputs, gather(0)), 100_000,
	'a lease has up to 100,000 inputs');
cancel_all();
sql(sprintf $inputs, $query = gather(1));
like(
	sql("SELECT error FROM queries WHERE query_id = '$query'"),
	qr/more than 100000 addresses/,
	'with more, its own query fails');

is(service_pid(), $service, 'the service lived through all that');

done_testing();
