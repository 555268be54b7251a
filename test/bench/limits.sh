# shellcheck shell=bash disable=SC2154
#
# Calls at and past the costly limits, and at the product of two.

gigabytes=4
# shellcheck source=test/bench/lib/limits.sh
. test/bench/lib/limits.sh

# Long waits are cut short.  They run beside the rest, in a database of their own.
sql 'CREATE DATABASE waits'
PGDATABASE=waits sql "CREATE EXTENSION scheduler; SELECT add_node('busy'), add_node('idle');
	SELECT submit_items('{a}', options => '{\"exclude\": [\"idle\"]}')" >/dev/null
waiters=()
for call in "take('idle', 1, '70 s')" "wait_query((SELECT query_id FROM queries), '70 s')"; do
	PGDATABASE=waits sql "SELECT count(*) FROM $call \\; SELECT round(extract(epoch FROM clock_timestamp() - now()))" |
		tail -n 1 >"$stage/${call%%(*}" &
	waiters+=($!)
done

sql "CALL many_nodes(10000); CALL many_shards('t', 100000, 3)"
each_policy allowed '2,000,000 instances' 'fan(199, everywhere())'
each_policy refused '10,000 fragments on 10,000 nodes' 'fan(9999, everywhere())'
each_policy allowed '10,000 fragments of one instance on 10,000 nodes' 'fan(9999, files(1))'
each_policy allowed '10,000 shuffles on 10,000 nodes' "chain(10000, 'hash')" \
	"node_loads(json, '{\"parallel_exchange_instance_num\": 100}')"
each_policy allowed '10,000 scans of one file on 10,000 nodes' 'plan_of(copies(10000, files(1)))'
each_policy allowed '200,000 files on 10,000 nodes' "plan_of(files(VARIADIC array_fill(1000::bigint, '{200000}')))"
each_policy allowed '1,000,000 splits on 10,000 nodes' "plan_of(copies(10, scan('t')))"
each_policy allowed '1,000,000 buckets with 1,000,000 senders' "fan(100, everywhere(), 'bucket_shuffle', bucketed(1000000))"
each_policy allowed '1,000,000 buckets with 9,999 sending fragments' "fan(9999, leaf(), 'bucket_shuffle', bucketed(1000000))"
each_policy allowed '100,000 scans of one bucket' "plan_of(copies(100000, scan('t', '{\"buckets\": [7]}')))"
each_policy allowed '10,000 scans of one shard' "plan_of(copies(10000, scan('t', '{\"shards\": [7]}')))"
each_policy refused '2,000 replicated files in 10,000 instances' \
	"plan_of(joined('inner', 'replicated', everywhere(), files(VARIADIC array_fill(1::bigint, '{2000}'))))"
each_policy allowed 'the largest ring and the most candidates' "plan_of(copies(5, scan('assumed')))" \
	"node_loads(json, '{\"assume_relations\": true, \"consistent_hash_virtual_number\": 1024, \"min_candidates\": 10000,
		\"node_selection_strategy\": \"soft_affinity\", \"node_selection_hash_strategy\": \"consistent_hashing\"}')"
each_policy refused '100,000 simulated queries at once on 10,000 nodes' \
	"workload(plan_of(files(1000)), '{\"repeat\": 100000}')" 'simulate_queries(json)'
each_policy allowed 'a simulation on 10,000 nodes' "workload(fan(1, scan('t'), 'hash'))" 'simulate_queries(json)'
allowed 'rebalance_plan on 10,000 nodes' 'rebalance_plan()'
allowed 'failure_impact on 10,000 nodes' 'failure_impact()'
sql 'TRUNCATE replicas; INSERT INTO replicas SELECT DISTINCT relation_id, shard_id,
	abs(hashint8(shard_id * 3 + copy)) % 10000 FROM shards, generate_series(1, 3) copy'
allowed 'the same with replicas scattered at random' 'failure_impact()'

sql "CALL many_nodes(100); CALL many_shards('t', 100000, 3); CALL many_shards('wide', 1000, 100)"
each_policy allowed '1,000,000 operators' 'plan_of(copies(999999, leaf()))'
each_policy allowed '20,000,000 splits' "plan_of(copies(200, scan('t')))"
each_policy allowed '200,000,000 replicas' "plan_of(copies(2000, scan('wide')))"
each_policy allowed '20,000,000 buckets' 'fan(20, bucketed(1000000))'
each_policy allowed '1,024 drivers in 100,000 instances' \
	"fan(1000, fragment(everywhere(), '{\"dop\": 1024, \"per_driver\": true}'))"
given json 'shuffles(20, 1000000)'
allowed '20,000,000 destinations' 'destinations(json)'
given json "plan_of(union_of(copies(4, scan('t')), copies(99, scan('wide'))))"
allowed 'a document of 500,000 entries' 'pg_column_size(schedule(json))'
given json "plan_of(copies(49, scan('t')))"
allowed "5,000,000 entries in StarRocks' format" "octet_length(explain(json, format => 'starrocks'))"
given keys 'ARRAY(SELECT generate_series(1, 20000000)::text)'
allowed '20,000,000 keys' 'assign_items(keys)'
given keys "array_fill('a'::text, '{20000001}')"
refused 'one more' 'assign_items(keys)'

given json "workload(plan_of(files(1)), '{\"repeat\": 100000, \"every_ms\": 1}')"
allowed 'a simulation of 100,000 queries' 'simulate_queries(json)'
given json "workload(fan(99, everywhere()), '{\"repeat\": 90, \"timeout_ms\": 1}')"
allowed 'simulated queries of nearly 1 GB at once' 'simulate_queries(json)'
given json "workload(fan(99, everywhere()), '{\"repeat\": 120, \"timeout_ms\": 1}')"
refused 'a third more' 'simulate_queries(json)'
given json 'workload(plan_of(files(1990000000000000)))'
allowed 'a simulation of 20,000,000 events' 'simulate_queries(json)'
given json 'workload(plan_of(files(4900000000000)))'
allowed 'a trace of 50,000 events' 'pg_column_size(simulate_trace(json))'

given text 'starrocks_text(10000, 100)'
allowed "1,000,000 of StarRocks' operators" 'pg_column_size(import_plan(text))'
given text 'trino_text(10000, 100)'
allowed "1,000,000 of Trino's operators" 'pg_column_size(import_plan(text))'
given text "backends_text(1) || repeat(rpad(E'\n', 1024), 512 * 1024 - 1)"
allowed 'a text of 512 MB' 'import_nodes(text)'
given text "repeat(rpad(E'\n', 1024), 512 * 1024) || 'x'"
refused 'a longer one' 'import_nodes(text)'
given text "repeat(E'x\n', 20000000 - 4) || starrocks_text(1, 1)"
allowed 'a text of 20,000,000 lines' 'pg_column_size(import_plan(text))'
given text "'TabletId,BackendId' || string_agg(format(E'\n%s,%s', i / 3, i % 99), '') FROM generate_series(1, 300000) i"
allowed 'a listing of 300,000 replicas' "import_shards('new', text)"

wait "${waiters[@]}"
for call in take wait_query; do
	seconds=$(<"$stage/$call")
	verdict "$( ((seconds == 60)) && echo met || echo MISSED)" "a wait of 70 s in $call ends after $seconds s"
done

live=1
cancel_all() { sql 'SELECT count(cancel_query(query_id)) FROM queries' >/dev/null; }
service_megabytes() {
	sql "SELECT substring(pg_read_file('/proc/' || pid || '/status') FROM 'RssAnon:\s*(\d+)')::int / 1024
		FROM pg_stat_activity WHERE backend_type = 'scheduler service'"
}

# Each of these plans takes 16 MB, and each list of addresses would take 23.
sql 'CALL many_nodes(1)'
sql "SELECT submit(fan(1, files(1), 'bucket_shuffle', bucketed(100000))) FROM generate_series(1, 10)" >/dev/null
given json "plan_of(fragment(scan(NULL, '{\"open\": true}'), jsonb_build_object('payload', repeat('x', 16000000))))"
allowed 'live queries of nearly 1 GB' "generate_series(1, 58) i, submit(json, jsonb_build_object('seed', i))"
allowed 'leases with 100,000 addresses meanwhile' "generate_series(1, 10) i, take('n0', 1 + 0 * i)"
allowed 'more in the room that those addresses took' "generate_series(1, 3) i, submit(json, jsonb_build_object('seed', i))"
refused 'one more' 'submit(json)'
given keys "ARRAY[repeat('x', 16000000)]"
refused 'as much in added splits' 'add_splits((SELECT query_id FROM queries ORDER BY submitted_at DESC LIMIT 1), 0, keys)'
at_most 1.1 "the service's memory / the limit, MB" "$(service_megabytes)" 1024
cancel_all

sql "CALL many_nodes(100); CALL many_shards('t', 100000, 3)"
each_policy refused '20,000,000 live splits' "plan_of(copies(200, scan('t')))" 'submit(json)'
given json "plan_of(copies(20, scan('t')))"
allowed '2,000,000 live splits' 'submit(json)'
allowed 'a list of them' 'query_splits'
cancel_all

# No node is reached: past the limit's check, the call finds that none has a server.
sql "CALL many_nodes(100); INSERT INTO relations (relation_id, name, distribution) VALUES (1, 't', 'random');
	SET session_replication_role = replica;
	INSERT INTO shards (relation_id, shard_id, path) SELECT 1, i, 'p' FROM generate_series(1, 1000000) i;
	INSERT INTO replicas SELECT 1, shard_id, shard_id % 100 FROM shards"
try 55000 'run on 1,000,000 shards without buckets' "run('TABLE {t}') AS part(n int)"
sql "INSERT INTO shards (relation_id, shard_id, path) VALUES (1, 0, 'p')"
refused 'one more' "run('TABLE {t}') AS part(n int)"
