-- A standby holds whatever its primary holds, now and later.
\i test/fixtures.sql
\set VERBOSITY terse
\pset format unaligned
\pset tuples_only on
CREATE FUNCTION pg_temp.hosts() RETURNS text
RETURN (SELECT string_agg(array_to_string(nodes, ''), ' ' ORDER BY bucket) FROM bucket_hosts('t'));
CALL letter_nodes('AB');
CALL layout('t', 'A B');
SELECT pg_temp.hosts();

-- a cached map notices a new standby, and a standby of that standby
SELECT add_standby('S', 'A'), add_standby('T', 'S');
SELECT pg_temp.hosts(), (SELECT count(*) FROM replicas);
SELECT array_agg(node ORDER BY bucket) FROM assign('t', '{"exclude": ["A", "S"]}');

-- it follows moves, is no target of one, and gets no new shards
SELECT move_replica('t', 1, 'B', 'A');
SELECT pg_temp.hosts();
SELECT move_replica('t', 1, 'A', 'S');
SELECT add_relation('u', 8, 2) \gset
SELECT array_agg(DISTINCT node_id) FROM replicas;

-- it shares its primary's health; a row of its own does not list it twice
INSERT INTO replicas SELECT relation_id, 1, 3 FROM relations WHERE name = 't';
UPDATE replicas SET healthy = false WHERE shard_id = 0;
SELECT pg_temp.hosts();
UPDATE replicas SET healthy = true;

-- standby_of follows a new id, and keeps the primary from being removed
UPDATE nodes SET node_id = 9 WHERE name = 'A';
SELECT name, standby_of FROM nodes ORDER BY name;
DELETE FROM replicas WHERE node_id = 3;
SELECT remove_node('S');
SELECT add_standby('U', 'nobody');

-- a circle of standbys holds nothing
UPDATE nodes SET standby_of = 4 WHERE name = 'S';
SELECT pg_temp.hosts();

-- a moved replica is healthy
UPDATE replicas SET healthy = false WHERE shard_id = 0;
SELECT move_replica('t', 0, 'A', 'B');
SELECT pg_temp.hosts();

-- source_table survives a rename, and is cleared with its table
CREATE TABLE public.source (k int) PARTITION BY HASH (k);
UPDATE relations SET source_table = 'source' WHERE name = 't';
ALTER TABLE source RENAME TO renamed;
SELECT source_table FROM relations WHERE name = 't';
DROP TABLE renamed;
SELECT source_table IS NULL FROM relations WHERE name = 't';
