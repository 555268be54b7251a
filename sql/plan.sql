-- Reading plans.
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
