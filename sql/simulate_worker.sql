\i test/fixtures.sql

CREATE FUNCTION pg_temp.split(id text, task text, steps jsonb, arrival_ms int DEFAULT 0)
RETURNS jsonb LANGUAGE sql
RETURN jsonb_build_object('id', id, 'task', task, 'steps', steps, 'arrival_ms', arrival_ms);

CREATE FUNCTION pg_temp.scenario(config jsonb, VARIADIC splits jsonb[])
RETURNS jsonb LANGUAGE sql
RETURN jsonb_build_object('config', config, 'splits', splits, 'tasks', (
	SELECT jsonb_agg(DISTINCT jsonb_build_object('id', s -> 'task', 'initial_concurrency', 8))
	FROM unnest(splits) s));

-- an overrun is charged to the levels it crosses, up to 30 s in all
SELECT level_after, priority_after_ns / 1e9::bigint AS priority_s, level_times_ns
FROM simulate_worker(pg_temp.scenario('{}', pg_temp.split('a', 'A', '[[45000, 0]]')));

-- a blocked split frees its runner, but keeps its admission from the next split
SELECT split, start_ms, end_ms
FROM simulate_worker(pg_temp.scenario('{"min_drivers": 1, "guaranteed_per_task": 1}',
	pg_temp.split('a1', 'A', '[[100, 500], [100, 0]]'),
	pg_temp.split('a2', 'A', '[[100, 0]]'),
	pg_temp.split('b1', 'B', '[[100, 0]]')));

-- busy levels share time 16:8:4:2:1; each task first runs until it is in its level
WITH task(id, sink_ms) AS (
	VALUES ('L0', 0), ('L1', 1000), ('L2', 10000), ('L3', 60000), ('L4', 300000)),
script(split) AS (
	SELECT pg_temp.split('sink', id, jsonb_build_array(ARRAY[sink_ms, 0])) FROM task
	UNION ALL
	SELECT pg_temp.split('busy', id, steps, 400000)
	FROM task, generate_series(1, 2),
		 (SELECT jsonb_agg('[1, 0]'::jsonb) FROM generate_series(1, 400)) AS s(steps))
SELECT level, sum(end_ms - start_ms) AS ms
FROM simulate_worker(pg_temp.scenario('{}', VARIADIC ARRAY(TABLE script)))
WHERE start_ms >= 400031 AND start_ms < 400031 + 310
GROUP BY level ORDER BY level;

-- config may be left out: there is one runner
SELECT split, start_ms, end_ms
FROM simulate_worker(pg_temp.scenario('{}',
	pg_temp.split('a', 'A', '[[100, 0]]'), pg_temp.split('b', 'B', '[[100, 0]]')) - 'config');

-- however many wait, they go by arrival at first, and then by their run time
WITH given AS (SELECT i, 1 + i * 7919 % 900 AS ms FROM generate_series(1, 3000) i)
SELECT array_agg(split::int ORDER BY start_ms) =
	   ARRAY(SELECT i FROM given ORDER BY i) || ARRAY(SELECT i FROM given ORDER BY ms, i) AS in_order
FROM simulate_worker((
	SELECT jsonb_build_object(
		'tasks', jsonb_agg(jsonb_build_object('id', i::text)),
		'splits', jsonb_agg(jsonb_build_object('id', i::text, 'task', i::text, 'intermediate', true,
											   'steps', ARRAY[[ms, 0], [1, 0]]) ORDER BY i))
	FROM given));

-- errors name the path
SELECT * FROM simulate_worker('{"config": {}, "tasks": []}');
SELECT * FROM simulate_worker('{"config": {"runner": 2}, "tasks": [], "splits": []}');
SELECT * FROM simulate_worker('{"config": {"runners": 0}, "tasks": [], "splits": []}');
SELECT * FROM simulate_worker('{"config": {}, "tasks": [{"id": "A"}, {"id": "A"}], "splits": []}');
SELECT * FROM simulate_worker(
	'{"config": {}, "tasks": [], "splits": [{"id": "a", "task": "A", "steps": [[1, 0]]}]}');
SELECT * FROM simulate_worker(pg_temp.scenario('{}', pg_temp.split('a', 'A', '[]')));
SELECT * FROM simulate_worker(pg_temp.scenario('{}', pg_temp.split('a', 'A', '[[1, 0], [1]]')));
SELECT * FROM simulate_worker(pg_temp.scenario('{}', pg_temp.split('a', 'A', '[[1, -1]]')));
