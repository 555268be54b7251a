\i test/fixtures.sql

-- A runner reads 100 MB a second, so a megabyte takes 10 ms.
CREATE FUNCTION pg_temp.files(count int, megabytes int) RETURNS jsonb LANGUAGE sql
RETURN (SELECT jsonb_build_object('op', 'scan', 'splits', coalesce(jsonb_agg(
			jsonb_build_object('path', 'f' || i, 'bytes', megabytes * 1000000::bigint,
							   'remote', true)), '[]'))
		FROM generate_series(1, count) i);

CREATE FUNCTION pg_temp.query(name text, plan jsonb, extra jsonb DEFAULT '{}')
RETURNS jsonb LANGUAGE sql
RETURN jsonb_build_object('name', name, 'plan', plan) || extra;

CREATE FUNCTION pg_temp.workload(VARIADIC queries jsonb[]) RETURNS jsonb LANGUAGE sql
RETURN jsonb_build_object('queries', queries);

-- Fragment 0 reads a union of that many branches.
CREATE FUNCTION pg_temp.wide_union(branches int, branch jsonb) RETURNS jsonb LANGUAGE sql
RETURN (SELECT plan_of(VARIADIC union_of(VARIADIC array_agg(exchange('gather', i)))
							   || array_agg(branch))
		FROM generate_series(1, branches) i);

SET scheduler.max_worker_threads = 1;

--
-- The cost model
--
CALL letter_nodes('A');

-- a split runs in quanta of a second, and a tenth of its bytes go on to fragment 0
\set one_split 'pg_temp.query(''q'', plan_of(exchange(''gather'', 1), pg_temp.files(1, 250)), ''{"arrival_ms": 5}'')'
SELECT fragment_id, path, level, start_ms, end_ms, bytes, outcome
FROM simulate(pg_temp.workload(:one_split), '{"max_buffer_size": 1000000000}');

SELECT * FROM simulate_queries(pg_temp.workload(:one_split), '{"max_buffer_size": 1000000000}');

-- capacity divides the time and slowdown multiplies it
UPDATE nodes SET capacity = 2;
SELECT latency_ms FROM simulate_queries(pg_temp.workload(pg_temp.query('q',
	plan_of(pg_temp.files(1, 100)), '{"costs": [{"fragment_id": 0, "slowdown": 3}]}')));
UPDATE nodes SET capacity = 1;

-- no splits: an aggregate still runs once, and a bare scan not at all
SELECT query, state, quanta FROM simulate_queries(pg_temp.workload(
	pg_temp.query('scan', plan_of(pg_temp.files(0, 1))),
	pg_temp.query('count', plan_of(jsonb_build_object('op', 'aggregate', 'inputs', ARRAY[pg_temp.files(0, 1)])))));

--
-- Sharing a node
--

-- a short query among long ones waits for one quantum at most, and all finish
SELECT policy, max(latency_ms) FILTER (WHERE query = 'short') <= 1200 AS short_is_quick,
	   count(*) FILTER (WHERE state = 'finished') AS finished
FROM unnest('{balanced,presto,starrocks}'::text[]) policy,
	 simulate_queries(pg_temp.workload(
		pg_temp.query('long', plan_of(pg_temp.files(3, 10000)), '{"repeat": 3}'),
		pg_temp.query('short', plan_of(pg_temp.files(1, 20)), '{"arrival_ms": 100500}')),
		jsonb_build_object('policy', policy))
GROUP BY policy ORDER BY policy;

-- a long query ends while short ones still arrive faster than they can be run
SELECT end_ms < 60000 AS long_is_not_starved
FROM simulate_queries(pg_temp.workload(
	pg_temp.query('long', plan_of(pg_temp.files(1, 1000))),
	pg_temp.query('short', plan_of(pg_temp.files(1, 20)), '{"repeat": 600, "every_ms": 100}')))
WHERE query = 'long';

-- against a query of four fragments, one of one gets a fifth of the node, or half
SELECT fairness, round((sum(end_ms - start_ms) FILTER (WHERE query = 'narrow') / 2000000)::numeric, 1) AS share
FROM unnest('{instance,query}'::text[]) fairness,
	 simulate(pg_temp.workload(
		pg_temp.query('wide', pg_temp.wide_union(4, pg_temp.files(1, 200000))),
		pg_temp.query('narrow', plan_of(pg_temp.files(1, 200000)))) || '{"output_ratio": 0}',
		jsonb_build_object('fairness', fairness))
WHERE end_ms <= 2000000
GROUP BY fairness ORDER BY fairness;

--
-- Back-pressure
--
CALL letter_nodes('ABC');
\set small_queues '{"policy": "presto", "max_splits_per_node": 100, "max_pending_splits_per_task": 10, "size_based_split_weights_enabled": false}'

-- three idle nodes take 300 of 400 splits at once; holding those, only 30 more
SELECT query, count(DISTINCT split_no) FILTER (WHERE queued_ms = arrival_ms) AS at_once,
	   count(*) FILTER (WHERE outcome = 'finished') AS in_all
FROM simulate(pg_temp.workload(
	pg_temp.query('first', plan_of(pg_temp.files(400, 100))),
	pg_temp.query('second', plan_of(pg_temp.files(400, 100)), '{"arrival_ms": 1}')), :'small_queues')
GROUP BY query ORDER BY query;

-- a queue of 10 is filled again when the sixth split starts and leaves 4
SELECT policy, queued_ms, count(*)
FROM unnest('{balanced,presto}'::text[]) policy,
	 simulate(pg_temp.workload(pg_temp.query('q', plan_of(pg_temp.files(22, 100)))),
		:'small_queues' || jsonb_build_object('policy', policy, 'max_splits_per_node', 1,
											  'exclude', '{B,C}'::text[]))
GROUP BY policy, queued_ms ORDER BY policy, queued_ms;

-- a queue that many runners empty at once doubles: 1, 2, 4 and 8 splits on each node
SELECT count(*) AS at_once
FROM simulate(pg_temp.workload(pg_temp.query('q', plan_of(pg_temp.files(400, 100)))),
	'{"max_splits_per_node": 1, "max_pending_splits_per_task": 1, "max_worker_threads": 8}')
WHERE queued_ms = 0;

-- the build fills its buffers while the probe's queues are full, and the join completes
SELECT fragment_id, count(DISTINCT instance_no) AS instances,
	   count(*) FILTER (WHERE outcome = 'finished') AS splits, round(sum(bytes) / 1000000) AS megabytes
FROM simulate(pg_temp.workload(pg_temp.query('join', plan_of(
		joined('inner', 'broadcast', pg_temp.files(400, 1), exchange('broadcast', 1)),
		pg_temp.files(10, 100)))) || '{"output_ratio": 1}', :'small_queues')
GROUP BY fragment_id ORDER BY fragment_id;

-- with a slow listing, the first split runs long before the last is listed, at 100 s
SELECT policy, start_ms, end_ms > 100000 AS ends_later, quanta, peak_splits <= 200 AS few_held
FROM unnest('{balanced,presto}'::text[]) policy,
	 simulate_queries(pg_temp.workload(pg_temp.query('q', plan_of('{"op": "scan", "id": 0, "open": true}'),
		'{"listings": [{"scan_id": 0, "count": 10000, "bytes": 1000000, "splits_per_second": 100}]}')),
		jsonb_build_object('policy', policy));

-- a fast one pauses: the listing's queue, a batch and the nodes' queues bound what is held
SELECT policy, quanta, peak_splits <= 2 * (1000 + 1000 + 3 * 256) AS few_held
FROM unnest('{balanced,presto}'::text[]) policy,
	 simulate_queries(pg_temp.workload(pg_temp.query('q', plan_of('{"op": "scan", "id": 0, "open": true}'),
		'{"listings": [{"scan_id": 0, "count": 50000}]}')),
		jsonb_build_object('policy', policy, 'max_outstanding_splits', 1000));

-- 600 MB pile up before slow writers: one is added when each has written enough
SELECT megabytes, count(DISTINCT node) AS writers
FROM unnest('{32,400,1000}'::int[]) megabytes,
	 simulate(pg_temp.workload(pg_temp.query('insert',
		plan_of(fragment(exchange('round_robin', 1), '{"partitioning": "scaled"}'), pg_temp.files(60, 100)),
		'{"costs": [{"fragment_id": 0, "slowdown": 100}]}')),
		jsonb_build_object('writer_min_size', megabytes * 1000000))
WHERE fragment_id = 0
GROUP BY megabytes ORDER BY megabytes;

--
-- Start order
--

-- of 100 branches, four run at once
WITH branch AS (
	SELECT min(queued_ms) AS began, max(end_ms) AS ended
	FROM simulate(pg_temp.workload(pg_temp.query('union', pg_temp.wide_union(100, pg_temp.files(2, 50)))),
		'{"enable_phased_scheduler": true, "phased_scheduler_max_concurrency": 4}')
	WHERE fragment_id > 0 GROUP BY fragment_id)
SELECT count(*) AS branches,
	   max((SELECT count(*) FROM branch b WHERE b.began <= a.began AND a.began < b.ended)) AS most_at_once
FROM branch a;

-- which leaves start at once: those of a join, whose probe is 1, and of a union
SELECT options, query, array_agg(DISTINCT fragment_id) AS leaves
FROM (VALUES ('{"execution_policy": "all-at-once"}'::jsonb), ('{"execution_policy": "phased"}'),
			 ('{"execution_policy": "lazy"}'), ('{"enable_phased_scheduler": true}')) AS o(options),
	 simulate(pg_temp.workload(
		pg_temp.query('join', plan_of(joined('inner', 'partitioned', exchange('hash', 1), exchange('hash', 2)),
									  pg_temp.files(400, 1), pg_temp.files(400, 1))),
		pg_temp.query('union', pg_temp.wide_union(3, pg_temp.files(400, 1)), '{"arrival_ms": 100000}')),
		:'small_queues' || options)
WHERE fragment_id > 0 AND queued_ms = arrival_ms
GROUP BY options, query ORDER BY options::text COLLATE "C", query;

--
-- Failures
--
CALL layout('t', 'AB AB BC BC AC AC', array_fill(100000000, '{6}'), 'g');
CALL layout('u', 'AB AB BC BC AC AC', array_fill(100000000, '{6}'), 'g');
\set scan_t 'pg_temp.workload(pg_temp.query(''q'', plan_of(scan(''t''))))'
\set colocated 'pg_temp.workload(pg_temp.query(''q'', plan_of(joined(''inner'', ''colocate'', scan(''t''), scan(''u'')))))'

-- a scan's splits move to other replicas; the one that was running starts again
SELECT node = 'A' AS on_a, outcome, attempt, count(*)
FROM simulate(:scan_t || '{"failures": [{"node": "A", "at_ms": 500}]}')
GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;

-- a draining node finishes what it has started, and sheds the rest
SELECT count(*) FILTER (WHERE node = 'A') AS on_a, max(end_ms) AS end_ms
FROM simulate(:scan_t || '{"failures": [{"node": "A", "at_ms": 500, "state": "draining"}]}');

-- a bucket moves whole, and only before any of it has finished
SELECT count(DISTINCT shard_id) AS buckets, count(DISTINCT (shard_id, node)) AS homes, count(*) AS splits
FROM simulate(:colocated || '{"failures": [{"node": "A", "at_ms": 500}]}')
WHERE outcome = 'finished';
SELECT state, end_ms, regexp_replace(error, '\d', 'N') AS error
FROM simulate_queries(:colocated || '{"failures": [{"node": "A", "at_ms": 1500}]}');

-- the last replica is lost: the running query fails, and so does one that comes later
CALL layout('t', 'A B', array_fill(100000000, '{2}'));
SELECT query_no, state, end_ms, error FROM simulate_queries(
	pg_temp.workload(pg_temp.query('q', plan_of(scan('t')), '{"repeat": 3, "every_ms": 1000}'))
	|| '{"failures": [{"node": "A", "at_ms": 500}, {"node": "A", "at_ms": 1500, "state": "active"}]}');

-- an instance that has received rows cannot move
CALL letter_nodes('A');
SELECT fragment_id, end_ms, outcome
FROM simulate(pg_temp.workload(:one_split) || '{"failures": [{"node": "A", "at_ms": 500}]}');

-- a timeout ends its query alone
SELECT query, state, end_ms, error FROM simulate_queries(pg_temp.workload(
	pg_temp.query('a', plan_of(pg_temp.files(1, 1000)), '{"timeout_ms": 300}'),
	pg_temp.query('b', plan_of(pg_temp.files(1, 10)))));

--
-- The trace
--
SELECT e ->> 'ph' AS phase, e ->> 'name' AS name, e -> 'pid' AS pid, e -> 'ts' AS ts, e -> 'dur' AS dur
FROM jsonb_array_elements(simulate_trace(pg_temp.workload(
	pg_temp.query('a "b"', plan_of(pg_temp.files(1, 150))))) -> 'traceEvents') e;

--
-- Bad input
--
SELECT * FROM simulate('[]');
SELECT * FROM simulate('{"querys": []}');
SELECT * FROM simulate('{"queries": [{"plan": {"fragments": [{"id": 0, "root": {"op": "skan"}}]}}]}');
SELECT * FROM simulate(pg_temp.workload(:one_split, :one_split || '{"arrival_ms": -1}'));
SELECT * FROM simulate(pg_temp.workload(:one_split || '{"options": {"polcy": "presto"}}'));
SELECT * FROM simulate(pg_temp.workload(:one_split || '{"costs": [{"fragment_id": 7}]}'));
SELECT * FROM simulate(pg_temp.workload(:one_split || '{"listings": [{"scan_id": 7}]}'));
SELECT * FROM simulate('{"queries": [], "failures": [{"node": "Z"}]}');
SELECT * FROM simulate(pg_temp.workload(pg_temp.query('q', plan_of(scan('missing')))));
SELECT FROM add_relation('everywhere', distribution => 'replicated');
SELECT * FROM simulate(pg_temp.workload(pg_temp.query('q',
	plan_of(joined('inner', 'replicated', pg_temp.files(1, 1), scan('everywhere', '{"id": 7}'))),
	'{"listings": [{"scan_id": 7, "count": 5}]}')));

-- an open scan that nothing lists
SELECT * FROM simulate(pg_temp.workload(pg_temp.query('q',
	plan_of(exchange('gather', 1), '{"op": "scan", "id": 3, "open": true}'))));

-- splits that wait for room when a node fails are all read, once each
BEGIN;
CALL letter_nodes('AB');
SELECT count(*), count(DISTINCT path)
FROM simulate(pg_temp.workload(pg_temp.query('q', plan_of(pg_temp.files(40, 100))))
			  || '{"failures": [{"node": "A", "at_ms": 500}]}',
			  '{"policy": "presto", "max_splits_per_node": 1, "max_pending_splits_per_task": 1}')
WHERE outcome = 'finished';
ROLLBACK;

-- a row keeps text of any length or none, and the numbers after it
WITH given AS (SELECT i, CASE WHEN i > 0 THEN repeat('x', i) END AS name FROM generate_series(0, 130) i)
SELECT count(*) FILTER (WHERE query IS NOT DISTINCT FROM name AND arrival_ms = 1000 * i) AS intact
FROM given JOIN simulate_queries(pg_temp.workload(VARIADIC ARRAY(
	SELECT jsonb_strip_nulls(pg_temp.query(name, plan_of(pg_temp.files(1, 1)), jsonb_build_object('arrival_ms', 1000 * i)))
	FROM given ORDER BY i))) ON query_no = i;

-- too much work is refused before it is run, and a long run can be canceled
SELECT * FROM simulate(pg_temp.workload(pg_temp.query('q', plan_of(pg_temp.files(2, 2000000000)))));
SELECT simulate_trace(pg_temp.workload(pg_temp.query('q', plan_of(pg_temp.files(1, 10000000)))));
\set VERBOSITY sqlstate
SET statement_timeout = '50ms';
SELECT * FROM simulate_queries(pg_temp.workload(pg_temp.query('q', plan_of(pg_temp.files(1, 1900000000)))));
