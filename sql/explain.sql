-- explain() and schedule().
\i test/fixtures.sql
\pset format unaligned
\pset tuples_only on
\set GB 1073741824::bigint

CREATE FUNCTION pg_temp.load(plan jsonb, options jsonb DEFAULT '{}') RETURNS text
RETURN substring(explain(plan, options) FROM '\nLoad\n(.*)');
SELECT plan_of(scan('t')) AS scan \gset

-- one large bucket sets the floor
CALL letter_nodes('ABCD');
CALL layout('t', 'A B C D', ARRAY[13 * :GB, :GB, :GB, :GB]);
SELECT pg_temp.load(:'scan');

-- in a join, the bucket of both relations
CALL layout('t', 'AB CD', '{700,100}', 'g');
CALL layout('u', 'AB CD', '{100,100}', 'g');
SELECT substring(explain(plan_of(joined('inner', 'colocate', scan('t'), scan('u')))) FROM '[^\n]*$');

-- or a node's only replicas do, because another node is out
DELETE FROM relations;
CALL layout('t', 'AB AB AB AB C D');
SELECT FROM set_node_state('B', 'down');
SELECT pg_temp.load(:'scan');

-- with replicas to spare, the others share its work
CALL layout('t', 'ABCD ABCD ABCD');
SELECT substring(explain(:'scan') FROM '[^\n]*$');

-- a greedy policy may end above an even share
CALL letter_nodes('AB');
CALL layout('t', 'AB AB AB AB', '{9,1,9,1}');
SET scheduler.policy = starrocks;
SET scheduler.seed = 0;
SET scheduler.enable_query_tablet_affinity = on;
SELECT plan_of(exchange('gather', 1), scan('t')) AS gather \gset
SELECT explain(:'gather');

-- names stay text in a graph
UPDATE nodes SET name = E'"];\\N&lt;\n' WHERE name = 'B';
SELECT line FROM string_to_table(explain(:'gather', format => 'dot'), E'\n') line WHERE line ~ 'label=';
SELECT explain(:'gather', format => 'yaml');

-- the document holds what the row sets do
CALL letter_nodes('A');
UPDATE nodes SET host = 'a', port = 1, exchange_port = 2;
CALL layout('t', 'A', '{5}');
SELECT document -> 'version', jsonb_array_elements(document -> 'fragments')
FROM schedule(:'gather', '{"query_id": "00000000-0000-0000-0000-000000000000"}') document;

-- made-up splits get no verdict, and a measured deviation does
SELECT substring(explain(plan_of(fragment(exchange('hash', 1), '{"task_rows_mean": 2e6, "task_rows_stddev": 3e6}'),
								 fragment(scan('absent'), '{"task_rows_mean": 2e6, "task_rows_stddev": 1e5}')),
						 '{"assume_relations": true}') FROM '\nThe load.*');
