--
-- The catalog: nodes, relations, shards and replicas.
--

CREATE TABLE scheduler.nodes (
	node_id bigint PRIMARY KEY,
	name text NOT NULL UNIQUE CHECK (name <> ''),
	host text,
	port integer CHECK (port BETWEEN 1 AND 65535),
	exchange_port integer CHECK (exchange_port BETWEEN 1 AND 65535),
	role text NOT NULL DEFAULT 'storage'
		CHECK (role IN ('storage', 'compute', 'coordinator')),
	state text NOT NULL DEFAULT 'active'
		CHECK (state IN ('active', 'draining', 'blacklisted', 'down')),
	cores integer CHECK (cores > 0),
	capacity double precision NOT NULL DEFAULT 1
		CHECK (capacity BETWEEN 0.001 AND 1000),
	location text CHECK (location ~ '^[^/]+(/[^/]+)*$'),
	labels text[] NOT NULL DEFAULT '{}'
		CHECK (CASE WHEN array_ndims(labels) > 1 THEN false
					ELSE array_position(labels, NULL) IS NULL END),
	lag interval CHECK (lag >= '0'),
	server text
);

COMMENT ON TABLE scheduler.nodes IS 'the machines that work is scheduled on';
COMMENT ON COLUMN scheduler.nodes.node_id IS 'generated when left out';
COMMENT ON COLUMN scheduler.nodes.name IS 'what functions and options call the node';
COMMENT ON COLUMN scheduler.nodes.host IS 'where the node is reached';
COMMENT ON COLUMN scheduler.nodes.port IS 'the port that takes work';
COMMENT ON COLUMN scheduler.nodes.exchange_port IS 'the port that takes rows from other nodes';
COMMENT ON COLUMN scheduler.nodes.role IS 'storage, compute or coordinator';
COMMENT ON COLUMN scheduler.nodes.state IS 'active, draining, blacklisted or down; only active nodes get new work';
COMMENT ON COLUMN scheduler.nodes.cores IS 'number of processor cores';
COMMENT ON COLUMN scheduler.nodes.capacity IS 'speed relative to other nodes';
COMMENT ON COLUMN scheduler.nodes.location IS 'zone, or zone/rack';
COMMENT ON COLUMN scheduler.nodes.labels IS 'tags that a query can require';
COMMENT ON COLUMN scheduler.nodes.lag IS 'how far a standby is behind';
COMMENT ON COLUMN scheduler.nodes.server IS 'the foreign server of a PostgreSQL node';

CREATE TABLE scheduler.relations (
	relation_id bigint PRIMARY KEY,
	name text NOT NULL UNIQUE CHECK (name <> ''),
	distribution text NOT NULL
		CHECK (distribution IN ('hash', 'random', 'replicated')),
	external boolean NOT NULL DEFAULT false,
	bucket_count integer CHECK (bucket_count BETWEEN 1 AND 1000000),
	colocation_group text,
	CONSTRAINT relations_only_hash_has_buckets
		CHECK (distribution = 'hash' OR bucket_count IS NULL),
	CONSTRAINT relations_only_hash_is_colocated
		CHECK (distribution = 'hash' OR colocation_group IS NULL)
);

-- Makes these key columns, so that FOR KEY SHARE blocks their update and no other.
ALTER TABLE scheduler.relations ADD CONSTRAINT relations_bucketing_key
	UNIQUE (relation_id, distribution, bucket_count);

CREATE INDEX relations_colocation_group_idx
	ON scheduler.relations (colocation_group, bucket_count)
	WHERE colocation_group IS NOT NULL;

COMMENT ON TABLE scheduler.relations IS 'the tables that plans scan';
COMMENT ON COLUMN scheduler.relations.relation_id IS 'generated when left out';
COMMENT ON COLUMN scheduler.relations.name IS 'what plans call the relation';
COMMENT ON COLUMN scheduler.relations.distribution IS 'hash, random or replicated; when left out, hash if there is a bucket count or a colocation group, else random';
COMMENT ON COLUMN scheduler.relations.external IS 'any node can read the shards, and replicas are only preferences';
COMMENT ON COLUMN scheduler.relations.bucket_count IS 'number of hash buckets';
COMMENT ON COLUMN scheduler.relations.colocation_group IS 'relations of one group keep equal buckets on the same nodes';

CREATE TABLE scheduler.shards (
	relation_id bigint NOT NULL
		REFERENCES scheduler.relations ON UPDATE CASCADE ON DELETE CASCADE,
	shard_id bigint NOT NULL,
	partition_name text,
	bucket integer CHECK (bucket BETWEEN 0 AND 999999),
	bucket_count integer CHECK (bucket_count BETWEEN 1 AND 1000000),
	bytes bigint CHECK (bytes >= 0),
	row_count bigint CHECK (row_count >= 0),
	path text,
	PRIMARY KEY (relation_id, shard_id)
);

COMMENT ON TABLE scheduler.shards IS 'the stored pieces of each relation';
COMMENT ON COLUMN scheduler.shards.relation_id IS 'the relation that the shard is part of';
COMMENT ON COLUMN scheduler.shards.shard_id IS 'unique within the relation';
COMMENT ON COLUMN scheduler.shards.partition_name IS 'the partition that the shard is part of';
COMMENT ON COLUMN scheduler.shards.bucket IS 'hash bucket, counted from 0; null unless the distribution is hash';
COMMENT ON COLUMN scheduler.shards.bucket_count IS 'the partition''s bucket count, where it differs from the relation''s';
COMMENT ON COLUMN scheduler.shards.bytes IS 'size, if known';
COMMENT ON COLUMN scheduler.shards.row_count IS 'number of rows, if known';
COMMENT ON COLUMN scheduler.shards.path IS 'a file, or the table''s name on a PostgreSQL node';

CREATE TABLE scheduler.replicas (
	relation_id bigint NOT NULL,
	shard_id bigint NOT NULL,
	node_id bigint NOT NULL REFERENCES scheduler.nodes ON UPDATE CASCADE,
	healthy boolean NOT NULL DEFAULT true,
	PRIMARY KEY (relation_id, shard_id, node_id),
	FOREIGN KEY (relation_id, shard_id)
		REFERENCES scheduler.shards ON UPDATE CASCADE ON DELETE CASCADE
);

CREATE INDEX replicas_node_id_idx ON scheduler.replicas (node_id);

COMMENT ON TABLE scheduler.replicas IS 'which nodes hold each shard';
COMMENT ON COLUMN scheduler.replicas.relation_id IS 'the shard''s relation';
COMMENT ON COLUMN scheduler.replicas.shard_id IS 'the shard';
COMMENT ON COLUMN scheduler.replicas.node_id IS 'the node that holds a copy';
COMMENT ON COLUMN scheduler.replicas.healthy IS 'an unhealthy replica is never read';

--
-- Generated ids.  Engines bring ids of their own, so these skip what is taken.
--

CREATE SEQUENCE scheduler.nodes_node_id_seq OWNED BY scheduler.nodes.node_id;
CREATE SEQUENCE scheduler.relations_relation_id_seq OWNED BY scheduler.relations.relation_id;

COMMENT ON SEQUENCE scheduler.nodes_node_id_seq IS 'candidates for generated node ids';
COMMENT ON SEQUENCE scheduler.relations_relation_id_seq IS 'candidates for generated relation ids';

CREATE FUNCTION scheduler._next_node_id() RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	id bigint;
BEGIN
	LOOP
		id := nextval('scheduler.nodes_node_id_seq');
		IF NOT EXISTS (SELECT FROM scheduler.nodes WHERE node_id = id) THEN
			RETURN id;
		END IF;
	END LOOP;
END
$$;

CREATE FUNCTION scheduler._next_relation_id() RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	id bigint;
BEGIN
	LOOP
		id := nextval('scheduler.relations_relation_id_seq');
		IF NOT EXISTS (SELECT FROM scheduler.relations WHERE relation_id = id) THEN
			RETURN id;
		END IF;
	END LOOP;
END
$$;

COMMENT ON FUNCTION scheduler._next_node_id IS 'internal: an unused node id';
COMMENT ON FUNCTION scheduler._next_relation_id IS 'internal: an unused relation id';

ALTER TABLE scheduler.nodes ALTER node_id SET DEFAULT scheduler._next_node_id();
ALTER TABLE scheduler.relations ALTER relation_id SET DEFAULT scheduler._next_relation_id();

SELECT pg_catalog.pg_extension_config_dump('scheduler.nodes', '');
SELECT pg_catalog.pg_extension_config_dump('scheduler.relations', '');
SELECT pg_catalog.pg_extension_config_dump('scheduler.shards', '');
SELECT pg_catalog.pg_extension_config_dump('scheduler.replicas', '');
SELECT pg_catalog.pg_extension_config_dump('scheduler.nodes_node_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('scheduler.relations_relation_id_seq', '');

--
-- The stamps that version the catalog.
--

-- Not dumped: restoring the catalog's rows stamps them afresh.
CREATE TABLE scheduler._stamps (
	relation_id bigint,
	stamp bigint,
	PRIMARY KEY (relation_id, stamp)
);

COMMENT ON TABLE scheduler._stamps IS 'internal: a random value from each recent writer of a relation or of the nodes';
