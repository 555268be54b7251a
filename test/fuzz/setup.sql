-- The catalog that the fuzzer's inputs meet.  Nodes 11 and 12 are this very
-- server, so that run() has somewhere to send its queries.
CREATE EXTENSION IF NOT EXISTS scheduler;
CREATE EXTENSION postgres_fdw;
SET search_path = scheduler, public;

SELECT current_setting('unix_socket_directories') AS socket, current_setting('port') AS port \gset
CREATE SERVER self FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host :'socket', port :'port', dbname :'DBNAME');
CREATE USER MAPPING FOR CURRENT_USER SERVER self;
CREATE TABLE public.piece AS SELECT 1 AS k;

INSERT INTO nodes (node_id, name, host, port, role, state, cores, capacity, location, labels, lag, server)
VALUES (11, 'n1', 'a', 1, 'storage', 'active', 1, 1, 'east/1', '{etl}', NULL, 'self'),
	   (12, 'n2', 'a', 2, 'storage', 'active', 1, 2, 'east/2', '{etl}', NULL, 'self'),
	   (13, 'n3', 'b', 1, 'storage', 'active', 8, 1, 'west/1', '{etl}', '3 s', NULL),
	   (14, 'n4', 'c', 1, 'storage', 'down', 4, 1, 'west/1', '{}', NULL, NULL),
	   (15, 'n5', 'd', 1, 'compute', 'active', NULL, 0.5, NULL, '{}', NULL, NULL),
	   (16, 'n6', NULL, NULL, 'coordinator', 'active', 2, 1, 'east', '{}', NULL, NULL);

INSERT INTO relations (relation_id, name, distribution, external, bucket_count, colocation_group)
VALUES (1, 'sales', 'hash', false, 4, 'g'), (2, 'buyers', 'hash', false, 4, 'g'),
	   (3, 'log', 'random', false, NULL, NULL), (4, 'regions', 'replicated', false, NULL, NULL),
	   (5, 'files', 'random', true, NULL, NULL), (6, 'empty', 'hash', false, 4, NULL),
	   (7, 'near', 'hash', false, 2, 'self'), (8, 'odd}"name', 'hash', false, 2, 'self'),
	   (9, 'copied', 'replicated', false, NULL, NULL);

-- Shard 100p + b is bucket b of partition p.
INSERT INTO shards (relation_id, shard_id, partition_name, bucket, bytes, row_count, path)
SELECT relation_id, 100 * p + b, 'p' || p, b % bucket_count, nullif(b, 2) * p * 30000000, b,
	   CASE WHEN external THEN '/files/' || b ELSE 'public.piece' END
FROM (VALUES (1, 3, 4), (2, 1, 4), (3, 1, 5), (4, 1, 1), (5, 1, 5), (7, 2, 2), (8, 1, 1), (9, 1, 1))
	 AS size (relation_id, partitions, buckets)
	 JOIN relations USING (relation_id),
	 generate_series(1, partitions) p, generate_series(0, buckets - 1) b;

INSERT INTO replicas (relation_id, shard_id, node_id)
SELECT relation_id, shard_id, node_id
FROM shards, generate_series(11, 14) node_id
WHERE CASE WHEN relation_id >= 7 THEN node_id <= 12
		   ELSE relation_id = 4 OR (node_id + shard_id) % 4 <> 0 END;

-- Three partitions that have no names.
SELECT FROM setval('relations_relation_id_seq', 9);
SELECT FROM import_shards('unnamed', (SELECT E'TabletId,BackendId\n' || string_agg(i || ',11', E'\n')
									  FROM generate_series(0, 11) i), 4);
