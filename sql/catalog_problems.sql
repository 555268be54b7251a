-- Each kind of row in the problems view.
\i test/fixtures.sql
\pset format unaligned
\pset tuples_only on
CREATE TEMP VIEW listed AS SELECT * FROM problems ORDER BY 1, 2, 3, 4, 5;

-- an empty catalog and a sound one have none
TABLE listed;
INSERT INTO nodes (name, location) VALUES ('A', 'east/r1'), ('B', 'east/r2'), ('C', 'west'), ('D', 'west');
SELECT add_relation('t', 1, 0), add_relation('u', replicas => 0, colocate_with => 't'),
	   add_relation('files', 2, external => true), add_relation('everywhere', distribution => 'replicated'),
	   add_shard('t', 0, nodes => '{A, C}'), add_shard('u', 0, nodes => '{A, C}') \gset
TABLE listed;

-- replicas in one zone; once that zone is the whole cluster, nothing can be done
BEGIN;
SELECT move_replica('t', 0, 'C', 'B');
TABLE listed;
UPDATE nodes SET location = 'east/r3' WHERE location = 'west';
TABLE listed;
ROLLBACK;

-- one replica left, then none
BEGIN;
DELETE FROM relations WHERE name <> 't';
SELECT set_node_state('A', 'down');
TABLE listed;
UPDATE replicas SET healthy = false WHERE node_id = (SELECT node_id FROM nodes WHERE name = 'C');
TABLE listed;
DELETE FROM replicas;
UPDATE nodes SET state = 'draining';
TABLE listed;
ROLLBACK;

-- colocated buckets that have drifted apart
BEGIN;
SELECT move_replica('u', 0, 'A', 'B'), move_replica('u', 0, 'C', 'D');
TABLE listed;
ROLLBACK;

-- a new node lacks the replicated relation; shards that no bucketed plan can read
BEGIN;
SELECT add_node('E'), add_shard('t', NULL, nodes => '{A, C}'),
	   add_shard('u', 1, nodes => '{A, C}', partition_name => 'wide', bucket_count => 2) \gset
TABLE listed;
ROLLBACK;

-- partitions need not lie together or be bucketed alike, unless they are tables that run() reads by bucket
BEGIN;
DELETE FROM relations;
SELECT add_relation('p', 1, 0), add_shard('p', 0, nodes => '{A, C}', partition_name => 'jan'),
	   add_shard('p', 0, nodes => '{B, D}', partition_name => 'feb'),
	   add_shard('p', 0, nodes => '{B, D}', partition_name => 'mar', bucket_count => 2) \gset
TABLE listed;
UPDATE shards SET path = partition_name;
TABLE listed;
ROLLBACK;

-- a standby, and a standby of that, hold what their primary does
BEGIN;
DELETE FROM relations;
SELECT add_relation('s', 1, 0), add_shard('s', 0, nodes => '{A}', bytes => 7) \gset
TABLE listed;
SELECT add_standby('A1', 'A') \gset
SELECT add_standby('A2', 'A1') \gset
TABLE listed;
SELECT node, replica_count, bytes FROM node_summary WHERE replica_count > 0 ORDER BY 1;
UPDATE nodes SET state = 'down' WHERE name IN ('A', 'A1');
SELECT node, state FROM shard_placements ORDER BY 1;
TABLE listed;
ROLLBACK;

-- a copy that is not the table's own partition misses its writes
BEGIN;
DELETE FROM relations;
CREATE EXTENSION postgres_fdw SCHEMA public;
CREATE SERVER a FOREIGN DATA WRAPPER postgres_fdw;
CREATE TABLE public.whole (k integer) PARTITION BY HASH (k);
CREATE FOREIGN TABLE public.part PARTITION OF whole FOR VALUES WITH (MODULUS 1, REMAINDER 0) SERVER a;
UPDATE nodes SET server = lower(name);
SELECT add_relation('w', 1, 0), add_shard('w', 0, 'public.part', '{A, C}') \gset
TABLE listed;
UPDATE relations SET source_table = 'whole';
TABLE listed;
ROLLBACK;
