-- failure_impact() and compare().
\i test/fixtures.sql

SELECT count(*) FROM failure_impact();

-- a and b share a zone, so a shard that is on both is lost with it
INSERT INTO nodes (node_id, name, location) VALUES (1, 'a', 'east/r1'), (2, 'b', 'east/r2'), (3, 'c', 'west');
INSERT INTO relations (name) VALUES ('t');
SELECT add_shard('t', nodes => '{a,b}', bytes => 400, shard_id => 1) AS ab,
	   add_shard('t', nodes => '{a,c}', bytes => 300, shard_id => 2) AS ac,
	   add_shard('t', nodes => '{b,c}', bytes => 200, shard_id => 3) AS bc;
SELECT * FROM failure_impact();
SELECT problem, shard_id FROM problems;

-- an unhealthy replica protects nothing, and one on a draining node is safe but not read
BEGIN;
UPDATE replicas SET healthy = false WHERE (shard_id, node_id) = (1, 2);
UPDATE nodes SET state = 'draining' WHERE name = 'c';
SELECT * FROM failure_impact() WHERE kind = 'node';
ROLLBACK;

-- what is lost already is not counted again, and there may be no survivor
BEGIN;
UPDATE nodes SET state = 'down' WHERE name <> 'c';
SELECT * FROM failure_impact() WHERE kind = 'node';
ROLLBACK;

-- a standby keeps its primary's shards alive, has no vote, and is no second loss
BEGIN;
DELETE FROM replicas WHERE node_id <> 1 AND shard_id < 3;
INSERT INTO nodes (node_id, name, location, standby_of) VALUES (9, 's', 'east/r1', 1);
SELECT target, lost_shards, lost_bytes, unwritable_shards FROM failure_impact();
ROLLBACK;

-- without b, a reads shard 1 and c the others; without c, a reads shard 2 and b the others
SELECT * FROM compare(plan_of(scan('t')), '{"exclude": ["b"]}', '{"exclude": ["c"]}');

-- a file that is only cut differently has not moved
INSERT INTO relations (name, external) VALUES ('lake', true);
SELECT add_shard('lake', path => 'big', bytes => 150 << 20, shard_id => 1);
SELECT * FROM compare(plan_of(scan('lake')),
					  '{"exclude": ["b", "c"]}', '{"exclude": ["b", "c"], "policy": "presto"}');

-- in a ring, a failed node's reads spread over all survivors: 12 shards, 4 each
DELETE FROM relations;
INSERT INTO nodes (node_id, name) VALUES (4, 'd');
INSERT INTO relations (relation_id, name) VALUES (1, 'ring');
INSERT INTO shards (relation_id, shard_id) SELECT 1, i FROM generate_series(0, 11) i;
INSERT INTO replicas SELECT 1, shard_id, 1 + (shard_id + copy) % 4 FROM shards, generate_series(0, 1) copy;
SELECT target, busiest_load FROM failure_impact() WHERE kind = 'node';

-- a large cluster's figure is an estimate: 6,000 shards on 199 survivors need 31
TRUNCATE nodes, relations, shards, replicas;
INSERT INTO nodes (node_id, name) SELECT i, 'n' || i FROM generate_series(0, 199) i;
INSERT INTO relations (relation_id, name) VALUES (1, 'ring');
INSERT INTO shards (relation_id, shard_id) SELECT 1, i FROM generate_series(0, 5999) i;
INSERT INTO replicas SELECT 1, shard_id, (shard_id + copy) % 200 FROM shards, generate_series(0, 2) copy;
SELECT min(busiest_load) >= 31 AS reachable, max(busiest_load) <= 32 AS close FROM failure_impact();

-- two partitions of one bucket move apart only if they are tablets that lie apart already
TRUNCATE nodes, relations, shards, replicas;
INSERT INTO nodes (node_id, name) VALUES (1, 'a'), (2, 'b'), (3, 'c');
INSERT INTO relations (name, bucket_count) VALUES ('t', 1);
SELECT count(add_shard('t', 0, nodes => '{a}', partition_name => p)) FROM unnest('{p,q}'::text[]) p;
SELECT count(*) AS together FROM rebalance_plan();
INSERT INTO replicas SELECT relation_id, shard_id, 2 FROM shards WHERE partition_name = 'q';
SELECT count(*) AS apart FROM rebalance_plan();
UPDATE relations SET colocation_group = 'g';
SELECT count(*) AS colocated FROM rebalance_plan();
