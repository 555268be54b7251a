-- Options and settings: how they are read, and which calls read them.
\i test/fixtures.sql
\pset format unaligned
\pset tuples_only on
CALL letter_nodes('AB');
CALL layout('t', 'A B');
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
RESET scheduler.exclude_locations;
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
\set SHOW_CONTEXT never

-- a member that the call or its policy does not read draws a warning; a setting does not
SELECT count(*) FROM assign('t', '{"lease_timeout": "1s", "rebalance_threshold": 0.5, "exclude": []}');
SELECT count(*) FROM instances(plan_of(scan('t')), '{"min_candidates": 2, "max_attempts": null}');
SELECT count(*) FROM instances(plan_of(scan('t')), '{"min_candidates": 2, "policy": "presto"}');
SELECT cancel_query(submit_items('{x}', options => '{"level_time_multiplier": 5}'));
SET scheduler.lease_timeout = '1s';
SELECT count(*) FROM assign('t');

-- names in a list setting stay whole, though SET strips their quotes
SELECT count(add_node(name)) FROM unnest('{my node, "x, y", "q\"q"}'::text[]) name;
UPDATE nodes SET location = 'west, far/r1' WHERE name = 'B';
SET scheduler.exclude = "my node", "x, y", "q""q";
SET scheduler.exclude_locations = "west, far";
SELECT pg_temp.resolved('exclude'), pg_temp.resolved('exclude_locations');
SET scheduler.exclude = ' "q""q" ,my node ';
SELECT pg_temp.resolved('exclude');
SET scheduler.exclude = 'A,, B';

-- where the catalog cannot tell, the call is refused
SELECT count(add_node(name)) FROM unnest('{x, y}'::text[]) name;
SET scheduler.exclude = "x, y";
SELECT pg_temp.resolved('exclude');
SET scheduler.exclude = '"x, y", "x", "y"';
SELECT pg_temp.resolved('exclude');
