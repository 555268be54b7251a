-- Reading plans and options.
\i test/fixtures.sql
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
CALL letter_nodes('AB');
CALL layout('t', 'A B');

CREATE FUNCTION pg_temp.shape(plan jsonb, options jsonb DEFAULT '{}') RETURNS text
RETURN (SELECT string_agg(fragment_id || ':' || partitioning, ' ') FROM fragments(plan, options));

-- partitioning is inferred, and consumers come before their producers
SELECT pg_temp.shape(plan_of(scan('t'), exchange('round_robin', 0), exchange('hash', 1),
	joined('inner', 'bucket_shuffle', scan('t'), exchange('bucket_shuffle', 2)), exchange('gather', 3)));

-- scans and exchanges without an id get the lowest free ones
SELECT DISTINCT scan_id FROM splits(plan_of(union_of(scan('t'), scan('t', '{"id": 1}'), scan('t')))) ORDER BY 1;

-- a payload comes back untouched
SELECT payload, schedule(plan) #> '{fragments,0,payload}'
FROM unnest('{"7", "\"a\"", "{\"op\": [1.50, null]}"}'::jsonb[]) p,
	 plan_of(fragment(scan('t'), jsonb_build_object('payload', p))) plan, fragments(plan);

-- malformed plans
SELECT pg_temp.shape('[]');
SELECT pg_temp.shape('"PLAN FRAGMENT 0"');
SELECT pg_temp.shape('{"fragments": []}');
SELECT pg_temp.shape('{"fragments": [{"id": 0}]}');
SELECT pg_temp.shape('{"fragments": [{"id": 0.5, "root": {"op": "values"}}]}');
SELECT pg_temp.shape('{"fragments": [{"id": 1e30, "root": {"op": "values"}}]}');
SELECT pg_temp.shape(plan_of(union_of(scan('t'), '{"op": "scan", "relaton": "t"}')));
SELECT pg_temp.shape(plan_of('{"op": "sort"}'));
SELECT pg_temp.shape(plan_of('{"op": "join", "inputs": [{"op": "values"}]}'));
SELECT pg_temp.shape(plan_of('{"op": "values", "inputs": [{"op": "values", "inputs": []}]}'));
SELECT pg_temp.shape(plan_of('{"op": "scan"}'));
SELECT pg_temp.shape(plan_of(scan(NULL, '{"splits": [], "buckets": [0]}')));
SELECT pg_temp.shape(plan_of(scan(NULL, '{"splits": [{"bytes": -1}]}')));
SELECT pg_temp.shape(plan_of(scan(NULL, '{"splits": [{"remote": false}]}')));
\echo :LAST_ERROR_SQLSTATE

-- malformed graphs
SELECT pg_temp.shape(plan_of(exchange('gather', 5)));
SELECT pg_temp.shape(plan_of(scan('t'), scan('t')));
SELECT pg_temp.shape(plan_of(scan('t'), exchange('hash', 2), exchange('hash', 3), exchange('hash', 1)));
SELECT pg_temp.shape(plan_of(exchange('hash', 0)));
SELECT pg_temp.shape(plan_of(exchange('hash', 1, 1), scan('t')));
SELECT pg_temp.shape(plan_of(exchange('gather', 1), fragment(scan('t'), '{"sink": "result"}')));
SELECT pg_temp.shape('{"fragments": [{"id": 3, "root": {"op": "values"}}, {"id": 3, "root": {"op": "values"}}]}');
SELECT pg_temp.shape(plan_of(union_of(scan('t', '{"id": 1}'), scan('t', '{"id": 1}'))));

--
-- Options
--
CREATE FUNCTION pg_temp.resolved(name text, options jsonb DEFAULT '{}') RETURNS jsonb
RETURN schedule(plan_of('{"op": "values"}'), options) -> 'options' -> name;

-- a member wins over a setting, and null leaves the setting
SET scheduler.policy = presto;
SELECT pg_temp.resolved('policy'), pg_temp.resolved('policy', '{"policy": "StarRocks"}'),
	   pg_temp.resolved('policy', '{"policy": null}'), pg_temp.resolved('execution_policy');
RESET scheduler.policy;

SET scheduler.exclude_locations = 'east, "West, far"';
SET scheduler.seed = -9000000000;
SELECT pg_temp.resolved('exclude_locations'), pg_temp.resolved('seed');
RESET scheduler.seed;
SELECT pg_temp.resolved('max_lag', '{"max_lag": "1.5 minutes"}'),
	   pg_temp.resolved('max_split_size', '{"max_split_size": "2kB", "policy": "presto"}');

-- every option but the query id is a setting
SELECT jsonb_object_keys(schedule(plan_of(scan('t'))) -> 'options')
EXCEPT SELECT substr(name, 11) FROM pg_settings WHERE name LIKE 'scheduler.%';

-- the resolved options give the same schedule again
SELECT schedule(plan, document -> 'options') = document
FROM plan_of(exchange('gather', 1), scan('t')) plan, schedule(plan) document;

-- the query id is a hash of the plan's text, whatever the machine
SELECT pg_temp.resolved('query_id');

SELECT pg_temp.resolved('', '[]');
SELECT pg_temp.resolved('', '{"polcy": "presto"}');
SELECT pg_temp.resolved('', '{"policy": "impala"}');
SELECT pg_temp.resolved('', '{"pipeline_dop": "4"}');
SELECT pg_temp.resolved('', '{"max_lag": "-1 s"}');
SELECT pg_temp.resolved('', '{"max_split_size": "big"}');
SELECT pg_temp.resolved('', '{"exclude": ["Z"]}');
\set SHOW_CONTEXT errors
SELECT schedule(plan_of(scan('t')), '{"query_id": "1"}');
SET scheduler.seed = 'x';
