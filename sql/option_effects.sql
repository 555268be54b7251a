-- What options do that no test of a policy or of the runtime tries.
\i test/fixtures.sql
\pset format unaligned
\pset tuples_only on
CALL letter_nodes('A');
UPDATE nodes SET cores = 16;
CALL layout('t', 'A A');

-- the dop is half the cores, up to max_pipeline_dop: 8, 3, 8
SELECT most, dop FROM unnest('{64, 3, 0}'::int[]) most,
	fragments(plan_of(scan('t')), jsonb_build_object('max_pipeline_dop', most));

-- 8 drivers share two buckets, unless that is off: then each bucket gets one
SELECT shared, dop FROM unnest('{t, f}'::bool[]) shared,
	instances(plan_of(fragment(scan('t'), '{"partitioning": "bucketed"}')),
			  jsonb_build_object('policy', 'starrocks', 'enable_tablet_internal_parallel', shared));

-- two splits of the initial size, then the 80 bytes left are halved
CALL layout('f', '-', '{100}', kind => 'external');
SELECT array_agg(bytes ORDER BY "offset") FROM splits(plan_of(scan('f')),
	'{"policy": "presto", "max_initial_split_size": 10, "max_initial_splits": 2, "max_split_size": 50}');

-- Which splits start at once, on a node with 8 runners?
CREATE FUNCTION pg_temp.workload(relation text, query jsonb DEFAULT '{}') RETURNS jsonb
RETURN jsonb_build_object('queries', jsonb_build_array(
	jsonb_build_object('plan', plan_of(scan(relation, '{"id": 7}'))) || query));
CREATE FUNCTION pg_temp.at_once(relation text, options jsonb) RETURNS bigint
RETURN (SELECT count(*) FROM simulate(pg_temp.workload(relation), '{"max_worker_threads": 8}' || options)
		WHERE start_ms = 0);
CALL layout('small', '- - - - - - - - - -', array_fill(1000, '{10}'), kind => 'external');

-- all 8; 2 by the instance's cap; 5 by its guarantee on a node that admits 1
SELECT pg_temp.at_once('small', '{}'),
	   pg_temp.at_once('small', '{"max_drivers_per_task": 2, "min_drivers_per_task": 1}'),
	   pg_temp.at_once('small', '{"min_drivers": 1, "min_drivers_per_task": 5}');

-- room for one standard split takes 2 tiny files that count as a half, and 4 as a quarter
SELECT least, count(*) FILTER (WHERE queued_ms = 0) FROM unnest('{0.5, 0.25}'::float8[]) least,
	simulate(pg_temp.workload('small'), jsonb_build_object('max_splits_per_node', 1,
		'max_pending_splits_per_task', 1, 'max_worker_threads', 1, 'min_drivers', 1, 'min_drivers_per_task', 1,
		'minimum_assigned_split_weight', least))
GROUP BY least ORDER BY least DESC;

-- at a split a second, the first group of 2 or 5 is handed over after 2 or 5 s
SELECT size, min(queued_ms) FROM unnest('{2, 5}'::int[]) size,
	simulate(pg_temp.workload('small', '{"listings": [{"scan_id": 7, "splits_per_second": 1}]}'),
			 jsonb_build_object('policy', 'presto', 'min_schedule_split_batch_size', size))
GROUP BY size ORDER BY size;

-- 4 partitions of 3 splits take 12 s to list in turn, and 3 s side by side
SELECT add_relation('parts', 3, partitions => '{a, b, c, d}', distribution => 'random', external => true) \gset
SELECT open, max(queued_ms) FROM unnest('{1, 4}'::int[]) open,
	simulate(pg_temp.workload('parts', '{"listings": [{"scan_id": 7, "splits_per_second": 1}]}'),
			 jsonb_build_object('min_schedule_split_batch_size', 1, 'split_loader_concurrency', open))
GROUP BY open ORDER BY open;

-- From 20 s on, a new query shares one runner with one on level 2.  With equal
-- shares its second of work takes 2 s, and with a multiplier less.
CALL layout('long', 'A', '{10000000000}');
CALL layout('short', 'A', '{100000000}');
SELECT multiplier, latency_ms < 1900 AS is_favoured FROM unnest('{1, 3}'::int[]) multiplier,
	simulate_queries(jsonb_build_object('quantum_ms', 10, 'queries', jsonb_build_array(
			jsonb_build_object('plan', plan_of(scan('long'))),
			jsonb_build_object('plan', plan_of(scan('short')), 'arrival_ms', 20000))),
		jsonb_build_object('max_worker_threads', 1, 'level_time_multiplier', multiplier))
WHERE query_no = 1;

-- a ring with one point for each node is lopsided, and one with many is even
CALL letter_nodes('ABCDEFGH');
SELECT add_relation('files', 800, distribution => 'random', external => true) \gset
SELECT points, max(split_count) > 1.5 * 100 AS lopsided FROM unnest('{1, 512}'::int[]) points,
	node_loads(plan_of(scan('files')), jsonb_build_object('policy', 'presto', 'max_splits_per_node', 1000,
		'node_selection_strategy', 'soft_affinity', 'node_selection_hash_strategy', 'consistent_hashing',
		'consistent_hash_virtual_number', points))
GROUP BY points ORDER BY points;
