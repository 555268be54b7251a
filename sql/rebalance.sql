-- rebalance_plan(): evening out storage, and emptying draining nodes.
\i test/fixtures.sql

-- A relation with a shard for each element, such as 'a,b 10': its nodes and its bytes
CREATE PROCEDURE pg_temp.store(relation text, shards text[], colocation_group text DEFAULT NULL)
LANGUAGE sql AS $$
	INSERT INTO relations (name, bucket_count, colocation_group)
	VALUES (relation, cardinality(shards), colocation_group);
	SELECT add_shard(relation, i::int - 1, shard_id => i, nodes => string_to_array(split_part(shard, ' ', 1), ','),
					 bytes => nullif(split_part(shard, ' ', 2), '')::bigint)
	FROM unnest(shards) WITH ORDINALITY u(shard, i)
$$;
CREATE TEMP VIEW flows AS
SELECT from_node, to_node, count(*), sum(bytes) AS bytes FROM rebalance_plan() GROUP BY 1, 2 ORDER BY 1, 2;

-- nothing to move in an empty catalog
TABLE flows;
INSERT INTO nodes (node_id, name) VALUES (1, 'a'), (2, 'b'), (3, 'c');

-- two groups of three buckets, and two new nodes: one move to each, and then none
BEGIN;
CALL pg_temp.store('t', '{a,b,c}', 'g1');
CALL pg_temp.store('u', '{a,b,c}', 'g2');
INSERT INTO nodes (node_id, name) VALUES (4, 'd'), (5, 'e');
SELECT to_node, count(*) FROM rebalance_plan() GROUP BY 1 ORDER BY 1;
SELECT count(move_replica(relation, shard_id, from_node, to_node)) FROM rebalance_plan();
TABLE flows;
ROLLBACK;

-- a bucket moves with its like in the group
BEGIN;
CALL pg_temp.store('t', '{a 10,a 10,b 10}', 'g');
CALL pg_temp.store('u', '{a 1,a 1,b 1}', 'g');
SELECT count(DISTINCT shard_id) AS buckets, string_agg(relation || ' to ' || to_node, ', ') AS moves FROM rebalance_plan();
ROLLBACK;

-- nodes fill by capacity; excluded ones, like compute nodes, take nothing
BEGIN;
UPDATE nodes SET capacity = 2 WHERE name = 'b';
INSERT INTO nodes (node_id, name, role) VALUES (4, 'd', 'compute');
CALL pg_temp.store('t', array_fill('a 10'::text, '{8}'));
TABLE flows;
SELECT to_node, count(*) FROM rebalance_plan('{"exclude": ["b"]}') GROUP BY 1;
ROLLBACK;

-- one large shard moves rather than many small ones
BEGIN;
CALL pg_temp.store('t', array_fill('a 1'::text, '{50}') || '{a 50,b 50}');
TABLE flows;
ROLLBACK;

-- loads of 104, 100 and 96 are even, except to a lower threshold
BEGIN;
CALL pg_temp.store('t', '{a 100,a 4,b 100,c 96}');
TABLE flows;
SELECT bytes, from_node, to_node FROM rebalance_plan('{"rebalance_threshold": 0.05}');
ROLLBACK;

-- 50 bytes are not moved to gain 1
BEGIN;
CALL pg_temp.store('t', '{a 50,a 50,b 49,c 49}');
TABLE flows;
ROLLBACK;

-- a draining node is emptied, and nothing else moves, though b is the fullest by far
BEGIN;
INSERT INTO nodes (node_id, name) VALUES (4, 'd');
CALL pg_temp.store('t', '{a 30,a 20,a 10,b 100,b 100,b 100}');
UPDATE nodes SET state = 'draining' WHERE name = 'a';
SELECT from_node, sum(bytes) AS bytes, count(DISTINCT to_node) AS takers, bool_or(to_node = 'b') AS to_b
FROM rebalance_plan() GROUP BY 1;
SELECT count(move_replica(relation, shard_id, from_node, to_node)) FROM rebalance_plan();
TABLE flows;
ROLLBACK;

-- spread is never given up: the new node in the east takes only from the east
BEGIN;
UPDATE nodes SET location = CASE name WHEN 'b' THEN 'west' ELSE 'east' END;
CALL pg_temp.store('t', array_fill('a,b 10'::text, '{6}'));
TABLE flows;
-- not even to empty a node
UPDATE nodes SET state = 'draining' WHERE name = 'b';
TABLE flows;
ROLLBACK;

-- nor among more zones than a piece keeps note of
BEGIN;
UPDATE nodes SET node_id = 100 + node_id, location = CASE name WHEN 'b' THEN 'west' ELSE 'east' END;
INSERT INTO nodes (node_id, name, role, location) SELECT i, i, 'compute', i FROM generate_series(1, 40) i;
CALL pg_temp.store('t', array_fill('a,b 10'::text, '{6}'));
TABLE flows;
ROLLBACK;

-- a shard that needs repair moves only to empty a node
BEGIN;
CALL pg_temp.store('t', '{"a,b 10","a,b 10"}');
UPDATE replicas SET healthy = false WHERE node_id = 2;
TABLE flows;
UPDATE nodes SET state = 'draining' WHERE name = 'a';
TABLE flows;
ROLLBACK;

-- a standby takes nothing, gives nothing, and is no copy that a move must stay clear of
BEGIN;
DELETE FROM nodes WHERE name = 'c';
SELECT add_standby('s', 'a') > 0 AS added;
UPDATE nodes SET location = CASE name WHEN 'a' THEN 'east' ELSE 'west' END;
CALL pg_temp.store('t', array_fill('a 100'::text, '{4}'));
TABLE flows;
UPDATE nodes SET state = 'draining' WHERE name = 's';
TABLE flows;
ROLLBACK;

-- totals are even, but each table is on one node: two shards of each change places
BEGIN;
DELETE FROM nodes WHERE name = 'c';
CALL pg_temp.store('t', array_fill('a 100'::text, '{4}'));
CALL pg_temp.store('u', '{b 90,b 90,b 110,b 110}');
SELECT relation, to_node, count(*) FROM rebalance_plan() GROUP BY 1, 2 ORDER BY 1;
SELECT count(move_replica(relation, shard_id, from_node, to_node)) FROM rebalance_plan();
TABLE flows;
ROLLBACK;

-- a new node gets a third of each table, not the whole of one
BEGIN;
CALL pg_temp.store('t', array_fill('a 20'::text, '{3}') || array_fill('b 20'::text, '{3}'));
CALL pg_temp.store('u', array_fill('a 10'::text, '{6}') || array_fill('b 10'::text, '{6}'));
SELECT relation, to_node, sum(bytes) FROM rebalance_plan() GROUP BY 1, 2 ORDER BY 1;
ROLLBACK;

-- but no table is spread at the price of a fuller node
BEGIN;
DELETE FROM nodes WHERE name = 'c';
CALL pg_temp.store('t', '{a 400}');
CALL pg_temp.store('u', array_fill('b 100'::text, '{4}'));
TABLE flows;
ROLLBACK;

-- replicated and external relations stay put
BEGIN;
INSERT INTO relations (name, distribution, external) VALUES ('copy', 'replicated', false), ('lake', 'random', true);
SELECT count(add_shard(name, nodes => '{a}', bytes => 10)) FROM relations, generate_series(1, 6);
TABLE flows;
ROLLBACK;

SELECT * FROM rebalance_plan('{"exclude": ["nobody"]}');
