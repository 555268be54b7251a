\i test/fixtures.sql

-- Each node has one runner, which reads one of these splits in a second.
SET scheduler.max_worker_threads = 1;
SET scheduler.initial_splits_per_node = 1;

CREATE FUNCTION pg_temp.jobs(count int) RETURNS jsonb LANGUAGE sql
RETURN (SELECT jsonb_build_object('op', 'scan', 'splits', jsonb_agg(
			jsonb_build_object('path', 'j' || i, 'bytes', 100000000, 'remote', true)))
		FROM generate_series(1, count) i);

CREATE FUNCTION pg_temp.workload(plan jsonb, failures jsonb DEFAULT '[]') RETURNS jsonb LANGUAGE sql
RETURN jsonb_build_object('queries', jsonb_build_array(jsonb_build_object('plan', plan)),
						  'failures', failures, 'quantum_ms', 60000, 'output_ratio', 1);

-- For each retry policy: when the query ended, and how many splits each node finished.
CREATE FUNCTION pg_temp.outcome(count int, failures jsonb, options jsonb DEFAULT '{}')
RETURNS TABLE (retry_policy text, end_ms float8, finished text, error text)
LANGUAGE sql SET client_min_messages = error AS $$
	SELECT r, q.end_ms,
		   (SELECT string_agg(node || '=' || n, ' ' ORDER BY node)
			FROM (SELECT node, count(*) n FROM simulate(w, o) WHERE outcome = 'finished' GROUP BY 1) s),
		   regexp_replace(q.error, 'j\d+', 'j')
	FROM unnest('{none,task}'::text[]) r,
		 pg_temp.workload(plan_of(pg_temp.jobs(count)), failures) w,
		 jsonb_concat(jsonb_build_object('retry_policy', r, 'max_task_splits', 1), options) o,
		 simulate_queries(w, o) q
$$;

CALL letter_nodes('AB');

--
-- Slow nodes.  B takes 10 s over its first split, while A could do the other seven.
--
\set slow '''[{"node": "B", "slowdown": 10}]'''
SELECT * FROM pg_temp.outcome(8, :slow, '{"locality_wait": -1}');
SELECT * FROM pg_temp.outcome(8, :slow);

-- A is idle from 4 s, but B's work has waited long enough only at 9.5 s: B starts a second
SELECT * FROM pg_temp.outcome(8, :slow, '{"locality_wait": 9500}');

-- only balanced steals
SELECT retry_policy, end_ms >= 20000 AS left_to_b FROM pg_temp.outcome(8, :slow, '{"policy": "starrocks"}');

-- A repeats B's split when it has nothing else, at 7 s, or after 8 medians
SELECT * FROM pg_temp.outcome(8, :slow, '{"speculate_after": 2}');
SELECT * FROM pg_temp.outcome(8, :slow, '{"speculate_after": 8}');

-- streamed rows cannot be taken back, so a sender is not repeated
SELECT r AS retry_policy, count(*) FILTER (WHERE outcome = 'lost') AS repeated
FROM unnest('{none,task}'::text[]) r,
	 simulate(pg_temp.workload(plan_of(exchange('gather', 1), pg_temp.jobs(8)), :slow),
			  jsonb_build_object('retry_policy', r, 'max_task_splits', 1, 'speculate_after', 2,
								 'max_buffer_size', 1000000000))
GROUP BY 1 ORDER BY 1;

--
-- Nodes that come, drain and fall silent
--
-- B is back at 1.5 s, and takes its share without waiting, whatever the policy
SELECT policy, o.*
FROM unnest('{balanced,starrocks,presto}'::text[]) policy,
	 pg_temp.outcome(8, '[{"node": "B"}, {"node": "B", "at_ms": 1500, "state": "active"}]',
					 jsonb_build_object('policy', policy, 'locality_wait', -1)) o;

-- it saves the query too
SELECT * FROM pg_temp.outcome(4, '[{"node": "B"}, {"node": "B", "at_ms": 500, "state": "active"},
								   {"node": "A", "at_ms": 750}]');

-- a draining node finishes its split, and the last node keeps its work
SELECT * FROM pg_temp.outcome(8, '[{"node": "B", "at_ms": 500, "state": "draining"}]', '{"locality_wait": -1}');
SELECT * FROM pg_temp.outcome(2, '[{"node": "A"}, {"node": "B", "at_ms": 500, "state": "draining"}]');

-- B never calls: its work moves after 6 s, or without node_silence never
\set absent '''[{"node": "B", "workers": "absent"}]'''
SELECT * FROM pg_temp.outcome(8, :absent, '{"locality_wait": -1, "node_silence": 6000}');
SELECT * FROM pg_temp.outcome(8, :absent, '{"locality_wait": -1}');

-- it calls at 6.5 s, and takes two of the three splits that still wait
SELECT * FROM pg_temp.outcome(8, :absent::jsonb || '{"node": "B", "at_ms": 6500, "workers": "normal"}',
							  '{"locality_wait": -1, "node_silence": 6000}');

--
-- Retries
--
-- what fails on B goes to A, and B does not steal it back
\set failing '''[{"node": "B", "workers": "failing"}]'''
SELECT * FROM pg_temp.outcome(4, :failing, '{"max_attempts": 2}');

-- with one attempt, B's first failure ends the query, unless jobs fail alone
SELECT retry_policy, end_ms, error FROM pg_temp.outcome(4, :failing, '{"max_attempts": 1}');
SELECT * FROM pg_temp.outcome(4, :failing, '{"max_attempts": 1, "on_failure": "continue"}');

-- the wait doubles: three attempts of a second, with 2 s and 4 s between them
SELECT * FROM pg_temp.outcome(1, :failing::jsonb || '{"node": "A"}', '{"retry_backoff": 2000}');

-- losing a node costs no attempt
SELECT * FROM pg_temp.outcome(2, '[{"node": "B", "at_ms": 500}]', '{"max_attempts": 1}');

-- a preferred location is no reason to fail
UPDATE nodes SET location = CASE name WHEN 'A' THEN 'east' ELSE 'west' END;
CALL layout('t', 'AB AB', '{100000000,100000000}');
SELECT policy, r AS retry_policy, state, end_ms
FROM unnest('{balanced,starrocks,presto}'::text[]) policy, unnest('{none,task}'::text[]) r,
	 simulate_queries(pg_temp.workload(plan_of(scan('t')), '[{"node": "A", "at_ms": 500}]'),
					  jsonb_build_object('policy', policy, 'retry_policy', r, 'prefer_location', 'east'));

--
-- Lost outputs.  Each node scans for 1 s, and then reads its partition for 1 s.
--
SET scheduler.retry_policy = task;
CREATE FUNCTION pg_temp.shuffle(lost_ms int, members jsonb DEFAULT '{}', options jsonb DEFAULT '{}')
RETURNS TABLE (fragment_id int, attempts text, end_ms float8) LANGUAGE sql AS $$
	SELECT fragment_id, string_agg(node || CASE outcome WHEN 'lost' THEN ' lost' ELSE '' END, ', '
								   ORDER BY start_ms, node), max(end_ms)
	FROM simulate(pg_temp.workload(
		plan_of(exchange('gather', 1), exchange('hash', 2), fragment(pg_temp.jobs(2), members)),
		jsonb_build_array(jsonb_build_object('node', 'B', 'at_ms', lost_ms))), options)
	WHERE fragment_id > 0 GROUP BY 1 ORDER BY 1 DESC
$$;

-- B's scan is made again and may differ, so A's reading of it starts over as well
SELECT * FROM pg_temp.shuffle(1500);

-- it cannot differ, so A's reading stands
SELECT * FROM pg_temp.shuffle(1500, '{"deterministic": true}');

-- it is not lost at all
SELECT * FROM pg_temp.shuffle(1500, options => '{"outputs_survive": true}');

-- an instance has no more splits or bytes than the options allow
SELECT options, count(DISTINCT instance_no) AS instances
FROM unnest(ARRAY['{"max_task_bytes": "1GB"}', '{"max_task_splits": 3}', '{"max_task_bytes": 200000000}', '{"max_task_bytes": 1}']::jsonb[]) options,
	 simulate(pg_temp.workload(plan_of(pg_temp.jobs(12))), options)
GROUP BY 1 ORDER BY 2, 1;
RESET scheduler.retry_policy;

--
-- Resource groups
--
CALL letter_nodes('A');
CREATE FUNCTION pg_temp.tenant(name text, queries int, jobs int) RETURNS jsonb LANGUAGE sql
RETURN jsonb_build_object('name', name, 'repeat', queries, 'plan', plan_of(pg_temp.jobs(jobs)),
						  'options', jsonb_build_object('resource_group', name));
SELECT jsonb_build_object('queries', jsonb_build_array(pg_temp.tenant('big', 20, 5), pg_temp.tenant('small', 1, 100)))
	AS tenants \gset

-- more queries buy no more of the first 80 s; more weight does
\set shares 'SELECT query, round(count(*), -1) AS about FROM simulate(:''tenants'') WHERE end_ms <= 80000 GROUP BY 1 ORDER BY 1'
:shares;
INSERT INTO resource_groups (name, weight) VALUES ('small', 3);
:shares;

-- one runs, two wait their turns, and the fourth is refused
INSERT INTO resource_groups (name, max_running, max_queued) VALUES ('few', 1, 2);
SELECT query_no, start_ms, end_ms, error
FROM simulate_queries(jsonb_build_object('queries', jsonb_build_array(pg_temp.tenant('few', 4, 2))))
ORDER BY 1;
TRUNCATE resource_groups;
