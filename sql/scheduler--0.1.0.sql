-- complain if script is sourced in psql, rather than via CREATE EXTENSION
\echo Use "CREATE EXTENSION scheduler" to load this file. \quit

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
-- Constraints that span rows.  They look at a whole statement at a time, which
-- keeps COPY fast and lets one UPDATE change a whole colocation group.  Like
-- foreign keys, they run with the owner's rights.
--

CREATE FUNCTION scheduler._check_nodes() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	-- The span of the ids bounds their number, and costs no scan.
	IF (SELECT max(node_id)::numeric - min(node_id) FROM scheduler.nodes) < 10000 THEN
		RETURN NULL;
	END IF;
	IF (SELECT count(*) FROM scheduler.nodes) > 10000 THEN
		RAISE program_limit_exceeded USING
			MESSAGE = 'the catalog cannot hold more than 10000 nodes';
	END IF;
	RETURN NULL;
END
$$;

CREATE TRIGGER check_insert AFTER INSERT ON scheduler.nodes
	EXECUTE FUNCTION scheduler._check_nodes();

CREATE FUNCTION scheduler._default_distribution() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	NEW.distribution := CASE WHEN NEW.bucket_count IS NULL AND NEW.colocation_group IS NULL
							 THEN 'random' ELSE 'hash' END;
	RETURN NEW;
END
$$;

CREATE TRIGGER default_distribution BEFORE INSERT ON scheduler.relations
	FOR EACH ROW WHEN (NEW.distribution IS NULL)
	EXECUTE FUNCTION scheduler._default_distribution();

-- Like a column's default, it applies to a load that skips the checks.
ALTER TABLE scheduler.relations ENABLE ALWAYS TRIGGER default_distribution;

CREATE FUNCTION scheduler._bucket_fault(distribution text, relation_bucket_count integer,
										bucket integer, bucket_count integer)
RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
-- A parsed body needs no search_path, and so can be inlined.
RETURN CASE
	WHEN bucket IS NULL AND bucket_count IS NULL THEN NULL
	WHEN distribution <> 'hash' THEN 'Only a hash relation has buckets.'
	WHEN coalesce(bucket_count, relation_bucket_count) IS NULL
		THEN 'Neither the shard nor the relation has a bucket count.'
	WHEN bucket >= coalesce(bucket_count, relation_bucket_count)
		THEN 'Bucket ' || bucket::text || ' is not between 0 and '
			|| (coalesce(bucket_count, relation_bucket_count) - 1)::text || '.'
END;

CREATE FUNCTION scheduler._check_relations() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	bad record;
BEGIN
	SELECT n.colocation_group, n.name, n.bucket_count,
		   r.name AS other, r.bucket_count AS other_count INTO bad
	FROM (SELECT DISTINCT ON (colocation_group, bucket_count) * FROM new_rows
		  ORDER BY colocation_group, bucket_count, name) n
	JOIN scheduler.relations r USING (colocation_group)
	WHERE r.bucket_count IS DISTINCT FROM n.bucket_count
	ORDER BY n.name, r.name LIMIT 1;
	IF FOUND THEN
		RAISE check_violation USING
			MESSAGE = format('relations of colocation group "%s" must have one bucket count',
							 bad.colocation_group),
			DETAIL = format('Relation "%s" has %s and relation "%s" has %s.',
							bad.name, coalesce(bad.bucket_count::text, 'none'),
							bad.other, coalesce(bad.other_count::text, 'none'));
	END IF;

	IF TG_OP = 'UPDATE' THEN
		SELECT n.name, s.shard_id, fault INTO bad
		FROM (SELECT relation_id, distribution, bucket_count FROM new_rows
			  EXCEPT
			  SELECT relation_id, distribution, bucket_count FROM old_rows) changed
		JOIN new_rows n USING (relation_id)
		JOIN scheduler.shards s USING (relation_id),
		scheduler._bucket_fault(n.distribution, n.bucket_count, s.bucket, s.bucket_count) fault
		WHERE fault IS NOT NULL
		ORDER BY n.name, s.shard_id LIMIT 1;
		IF FOUND THEN
			RAISE check_violation USING
				MESSAGE = format('invalid bucket for shard %s of relation "%s"', bad.shard_id, bad.name),
				DETAIL = bad.fault;
		END IF;
	END IF;
	RETURN NULL;
END
$$;

CREATE TRIGGER check_insert AFTER INSERT ON scheduler.relations
	REFERENCING NEW TABLE AS new_rows
	EXECUTE FUNCTION scheduler._check_relations();
CREATE TRIGGER check_update AFTER UPDATE ON scheduler.relations
	REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
	EXECUTE FUNCTION scheduler._check_relations();

CREATE FUNCTION scheduler._check_shards() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	r record;
	bad record;
BEGIN
	-- The highest bucket under each bucket count stands for all the others.
	FOR r IN SELECT relation_id, bucket_count, max(bucket) AS bucket FROM new_rows
			 GROUP BY 1, 2 ORDER BY 1, 2
	LOOP
		-- The lock holds off a concurrent change of the bucket count.
		SELECT name, scheduler._bucket_fault(distribution, bucket_count, r.bucket, r.bucket_count) AS fault
		INTO bad FROM scheduler.relations WHERE relation_id = r.relation_id FOR KEY SHARE;
		IF bad.fault IS NOT NULL THEN
			RAISE check_violation USING
				MESSAGE = format('invalid bucket for shard %s of relation "%s"',
					(SELECT min(shard_id) FROM new_rows
					 WHERE (relation_id, bucket_count, bucket)
						IS NOT DISTINCT FROM (r.relation_id, r.bucket_count, r.bucket)),
					bad.name),
				DETAIL = bad.fault;
		END IF;
	END LOOP;

	-- Replicas will follow.  If their foreign keys were planned while the table
	-- was tiny, each of them would scan all of it.
	IF EXISTS (SELECT FROM new_rows OFFSET 1000) THEN
		DISCARD PLANS;
	END IF;
	RETURN NULL;
END
$$;

-- Makes these key columns, so that FOR KEY SHARE blocks their update and no other.
ALTER TABLE scheduler.relations ADD CONSTRAINT relations_bucketing_key
	UNIQUE (relation_id, distribution, bucket_count);

CREATE TRIGGER check_insert AFTER INSERT ON scheduler.shards
	REFERENCING NEW TABLE AS new_rows
	EXECUTE FUNCTION scheduler._check_shards();
CREATE TRIGGER check_update AFTER UPDATE ON scheduler.shards
	REFERENCING NEW TABLE AS new_rows
	EXECUTE FUNCTION scheduler._check_shards();

REVOKE ALL ON FUNCTION scheduler._check_nodes, scheduler._check_relations, scheduler._check_shards
	FROM PUBLIC;

COMMENT ON FUNCTION scheduler._check_nodes IS 'internal: enforces the limit on nodes';
COMMENT ON FUNCTION scheduler._default_distribution IS 'internal: fills in a distribution that was left out';
COMMENT ON FUNCTION scheduler._bucket_fault IS 'internal: why a shard''s bucket does not fit its relation, or null';
COMMENT ON FUNCTION scheduler._check_relations IS 'internal: checks changed relations against their groups and shards';
COMMENT ON FUNCTION scheduler._check_shards IS 'internal: checks changed shards against their relations';

--
-- Ordinary tables get their foreign keys after a restore has loaded them.  An
-- extension's have them from the start, and a parallel restore loads them in
-- any order.  So checks are off for a COPY that fills an empty table under a
-- dump's settings, if its user could have turned them off anyway.  It must be
-- alone in its transaction, since they stay off until that ends.
--

CREATE FUNCTION scheduler._trust_restore() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	is_empty boolean;
BEGIN
	IF current_setting('check_function_bodies') = 'off' AND current_setting('row_security') = 'off'
		AND current_query() ~ '^COPY [^;]*;?\s*$' AND statement_timestamp() = transaction_timestamp()
		AND has_parameter_privilege('session_replication_role', 'SET') THEN
		EXECUTE format('SELECT NOT EXISTS (SELECT FROM %s)', TG_RELID::regclass) INTO is_empty;
		IF is_empty THEN
			SET LOCAL session_replication_role = replica;
		END IF;
	END IF;
	RETURN NULL;
END
$$;

COMMENT ON FUNCTION scheduler._trust_restore IS 'internal: lets pg_restore load the tables in any order';

CREATE TRIGGER trust_restore BEFORE INSERT ON scheduler.shards
	WHEN (pg_catalog.current_setting('search_path') = '')
	EXECUTE FUNCTION scheduler._trust_restore();
CREATE TRIGGER trust_restore BEFORE INSERT ON scheduler.replicas
	WHEN (pg_catalog.current_setting('search_path') = '')
	EXECUTE FUNCTION scheduler._trust_restore();
--
-- Helpers that change the catalog by name.
--

CREATE FUNCTION scheduler._node_id(name text) RETURNS bigint
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	id bigint := (SELECT n.node_id FROM scheduler.nodes n WHERE n.name = _node_id.name);
BEGIN
	IF id IS NULL THEN
		RAISE undefined_object USING MESSAGE = format('node "%s" does not exist', name);
	END IF;
	RETURN id;
END
$$;

COMMENT ON FUNCTION scheduler._node_id IS 'internal: the id of a node that must exist';

CREATE FUNCTION scheduler._relation(name text) RETURNS scheduler.relations
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	relation scheduler.relations;
BEGIN
	SELECT * INTO relation FROM scheduler.relations r WHERE r.name = _relation.name;
	IF NOT FOUND THEN
		RAISE undefined_table USING
			MESSAGE = format('relation "%s" does not exist in the scheduler''s catalog', name);
	END IF;
	RETURN relation;
END
$$;

COMMENT ON FUNCTION scheduler._relation IS 'internal: the row of a relation that must exist';

CREATE FUNCTION scheduler.add_node(
	name text,
	host text DEFAULT NULL,
	port integer DEFAULT NULL,
	exchange_port integer DEFAULT NULL,
	role text DEFAULT 'storage',
	state text DEFAULT 'active',
	cores integer DEFAULT NULL,
	capacity double precision DEFAULT 1,
	location text DEFAULT NULL,
	labels text[] DEFAULT '{}',
	lag interval DEFAULT NULL,
	server text DEFAULT NULL,
	node_id bigint DEFAULT NULL)
RETURNS bigint LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
	INSERT INTO scheduler.nodes (node_id, name, host, port, exchange_port, role, state,
								 cores, capacity, location, labels, lag, server)
	VALUES (coalesce(node_id, scheduler._next_node_id()), name, host, port, exchange_port, role, state,
			cores, capacity, location, coalesce(labels, '{}'), lag, server)
	RETURNING node_id
$$;

COMMENT ON FUNCTION scheduler.add_node IS 'adds a node and returns its id';

CREATE FUNCTION scheduler.set_node_state(name text, state text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	id bigint := scheduler._node_id(name);
BEGIN
	IF state IS NULL OR state NOT IN ('active', 'draining', 'blacklisted', 'down') THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('invalid state "%s" for node "%s"', state, name),
			HINT = 'Valid states are active, draining, blacklisted and down.';
	END IF;
	UPDATE scheduler.nodes n SET state = set_node_state.state WHERE n.node_id = id;
END
$$;

COMMENT ON FUNCTION scheduler.set_node_state IS 'marks a node active, draining, blacklisted or down';

CREATE FUNCTION scheduler.remove_node(name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	id bigint := scheduler._node_id(name);
	lost record;
BEGIN
	-- Two removals must not each count on the other's replica.
	LOCK scheduler.replicas IN SHARE ROW EXCLUSIVE MODE;

	SELECT r.name, p.shard_id INTO lost
	FROM scheduler.replicas p JOIN scheduler.relations r USING (relation_id)
	WHERE p.node_id = id AND NOT r.external AND NOT EXISTS (
		SELECT FROM scheduler.replicas other
		WHERE (other.relation_id, other.shard_id) = (p.relation_id, p.shard_id)
		  AND other.node_id <> id AND (other.healthy OR NOT p.healthy)
		FOR KEY SHARE)
	ORDER BY 1, 2 LIMIT 1;
	IF FOUND THEN
		RAISE dependent_objects_still_exist USING
			MESSAGE = format('cannot remove node "%s"', name),
			DETAIL = format('Shard %s of relation "%s" has no other healthy replica.',
							lost.shard_id, lost.name),
			HINT = 'Move the replica with move_replica first.';
	END IF;

	DELETE FROM scheduler.replicas WHERE node_id = id;
	DELETE FROM scheduler.nodes WHERE node_id = id;
END
$$;

COMMENT ON FUNCTION scheduler.remove_node IS 'removes a node and its replicas, unless one is a shard''s last';

CREATE FUNCTION scheduler.add_shard(
	relation text,
	bucket integer DEFAULT NULL,
	path text DEFAULT NULL,
	nodes text[] DEFAULT '{}',
	bytes bigint DEFAULT NULL,
	row_count bigint DEFAULT NULL,
	partition_name text DEFAULT NULL,
	bucket_count integer DEFAULT NULL,
	shard_id bigint DEFAULT NULL)
RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	id bigint := (scheduler._relation(relation)).relation_id;
BEGIN
	IF shard_id IS NULL THEN
		-- Concurrent callers take turns, or they would draw the same id.
		PERFORM FROM scheduler.relations r WHERE r.relation_id = id FOR NO KEY UPDATE;
		SELECT coalesce(max(s.shard_id) + 1, 0) INTO shard_id
		FROM scheduler.shards s WHERE s.relation_id = id;
	END IF;

	INSERT INTO scheduler.shards (relation_id, shard_id, partition_name, bucket, bucket_count,
								  bytes, row_count, path)
	VALUES (id, shard_id, partition_name, bucket, bucket_count, bytes, row_count, path);
	INSERT INTO scheduler.replicas (relation_id, shard_id, node_id)
	SELECT id, shard_id, scheduler._node_id(node) FROM unnest(nodes) node;
	RETURN shard_id;
END
$$;

COMMENT ON FUNCTION scheduler.add_shard IS 'records a shard and the nodes that hold it, and returns its id';

CREATE FUNCTION scheduler.move_replica(relation text, shard_id bigint, from_node text, to_node text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	id bigint := (scheduler._relation(relation)).relation_id;
	from_id bigint := scheduler._node_id(from_node);
	to_id bigint := scheduler._node_id(to_node);
BEGIN
	IF EXISTS (SELECT FROM scheduler.replicas p
			   WHERE (p.relation_id, p.shard_id, p.node_id) = (id, move_replica.shard_id, to_id)) THEN
		RAISE unique_violation USING
			MESSAGE = format('node "%s" already has a replica of shard %s of relation "%s"',
							 to_node, shard_id, relation);
	END IF;

	UPDATE scheduler.replicas p SET node_id = to_id
	WHERE (p.relation_id, p.shard_id, p.node_id) = (id, move_replica.shard_id, from_id);
	IF NOT FOUND THEN
		RAISE undefined_object USING
			MESSAGE = format('node "%s" has no replica of shard %s of relation "%s"',
							 from_node, shard_id, relation);
	END IF;
END
$$;

COMMENT ON FUNCTION scheduler.move_replica IS 'records that a replica has moved to another node';
--
-- Laying out a new relation.
--
-- This usually follows a load that has not been analyzed.  The planner then
-- expects one row where there are thousands, so nested loops are turned off.
--

CREATE FUNCTION scheduler._spread_replicas(zones integer[], racks integer[], shards integer, replicas integer)
RETURNS TABLE (shard integer, node integer)
AS 'MODULE_PATHNAME', 'scheduler_spread_replicas' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

COMMENT ON FUNCTION scheduler._spread_replicas IS 'internal: deals replicas to nodes, given each node''s zone and rack number';

CREATE FUNCTION scheduler._even_layout(relation scheduler.relations, buckets integer, replicas integer)
RETURNS TABLE (bucket integer, node_id bigint)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET enable_nestloop = off AS $$
DECLARE
	ids bigint[];
	zones integer[];
	racks integer[];
	node_count integer;
BEGIN
	-- Nodes that got the fewest replicas lately come first, so that small
	-- relations do not pile up.
	SELECT array_agg(n.node_id), array_agg(n.zone), array_agg(n.rack), count(*)
	INTO ids, zones, racks, node_count
	FROM (SELECT n.node_id,
				 dense_rank() OVER (ORDER BY split_part(n.location, '/', 1), alone) AS zone,
				 dense_rank() OVER (ORDER BY n.location, alone) AS rack
		  FROM scheduler.nodes n
		  LEFT JOIN (SELECT p.node_id, count(*)
					 FROM (SELECT * FROM scheduler.replicas
						   ORDER BY relation_id DESC, shard_id DESC, replicas.node_id DESC LIMIT 10000) p
					 GROUP BY 1) held USING (node_id),
		  LATERAL (SELECT CASE WHEN n.location IS NULL THEN n.node_id END) unknown(alone)
		  WHERE n.state = 'active' AND (n.role = 'storage' OR n.role = 'compute' AND relation.external)
		  ORDER BY held.count NULLS FIRST, n.node_id) n;

	replicas := coalesce(replicas, greatest(1,
		CASE relation.distribution WHEN 'replicated' THEN node_count ELSE least(node_count, 3) END));
	IF replicas > node_count THEN
		RAISE object_not_in_prerequisite_state USING
			MESSAGE = format('not enough nodes for relation "%s"', relation.name),
			DETAIL = format('Replicas of each shard: %s. Active nodes that can hold them: %s.',
							replicas, node_count),
			HINT = 'Add nodes, or ask for fewer replicas.';
	END IF;

	RETURN QUERY SELECT s.shard, id
	FROM scheduler._spread_replicas(zones, racks, buckets, replicas) s
	JOIN unnest(ids) WITH ORDINALITY n(id, node) USING (node);
END
$$;

COMMENT ON FUNCTION scheduler._even_layout IS 'internal: nodes for each bucket of a new relation';

CREATE FUNCTION scheduler._copied_layout(model scheduler.relations, replicas integer)
RETURNS TABLE (bucket integer, node_id bigint)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET enable_nestloop = off AS $$
DECLARE
	b record;
BEGIN
	-- Only a node with the bucket of every partition can serve a join.
	FOR b IN
		WITH shards AS (
			SELECT s.shard_id, s.bucket, count(*) OVER (PARTITION BY s.bucket) AS in_bucket
			FROM scheduler.shards s
			WHERE s.relation_id = model.relation_id
			  AND coalesce(s.bucket_count, model.bucket_count) = model.bucket_count),
		holders AS (
			SELECT s.bucket, p.node_id
			FROM shards s JOIN scheduler.replicas p USING (shard_id)
			WHERE p.relation_id = model.relation_id
			GROUP BY s.bucket, p.node_id, s.in_bucket HAVING count(*) = s.in_bucket)
		SELECT g.bucket, count(h.node_id), array_agg(h.node_id) AS node_ids
		FROM generate_series(0, model.bucket_count - 1) g(bucket) LEFT JOIN holders h USING (bucket)
		GROUP BY g.bucket ORDER BY g.bucket
	LOOP
		IF b.count = 0 OR b.count <> replicas THEN
			RAISE object_not_in_prerequisite_state USING
				MESSAGE = format('cannot copy the layout of relation "%s"', model.name),
				DETAIL = format('Its bucket %s has a replica count of %s.', b.bucket, b.count),
				HINT = 'Leave out "replicas" to copy the count, or make it 0 to add no shards.';
		END IF;
		bucket := b.bucket;
		FOREACH node_id IN ARRAY b.node_ids LOOP
			RETURN NEXT;
		END LOOP;
	END LOOP;
END
$$;

COMMENT ON FUNCTION scheduler._copied_layout IS 'internal: the nodes that hold each bucket of a relation';

CREATE FUNCTION scheduler._colocation_group(relation text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	model scheduler.relations := scheduler._relation(relation);
	new_name text := relation;
BEGIN
	IF model.distribution <> 'hash' THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('cannot colocate with relation "%s"', relation),
			DETAIL = 'Only hash relations can be colocated.';
	END IF;
	IF model.colocation_group IS NOT NULL THEN
		RETURN model.colocation_group;
	END IF;

	WHILE EXISTS (SELECT FROM scheduler.relations WHERE colocation_group = new_name) LOOP
		new_name := new_name || '_' || model.relation_id;
	END LOOP;
	UPDATE scheduler.relations SET colocation_group = coalesce(colocation_group, new_name)
	WHERE relation_id = model.relation_id
	RETURNING colocation_group INTO new_name;
	RETURN new_name;
END
$$;

COMMENT ON FUNCTION scheduler._colocation_group IS 'internal: a relation''s colocation group, founded if it has none';

CREATE FUNCTION scheduler.add_relation(
	name text,
	buckets integer DEFAULT NULL,
	replicas integer DEFAULT NULL,
	colocate_with text DEFAULT NULL,
	distribution text DEFAULT NULL,
	external boolean DEFAULT false,
	partitions text[] DEFAULT NULL,
	shard_bytes bigint DEFAULT NULL,
	shard_rows bigint DEFAULT NULL)
RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	model scheduler.relations;
	relation scheduler.relations;
	partition_count bigint := coalesce(cardinality(partitions), 1);
BEGIN
	IF buckets NOT BETWEEN 1 AND 1000000 OR replicas < 0 THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('invalid layout for relation "%s"', name),
			DETAIL = 'Buckets must be between 1 and 1000000, and replicas must not be negative.';
	END IF;
	IF partition_count > (SELECT count(*) FROM (SELECT DISTINCT unnest(coalesce(partitions, '{NULL}'))) p) THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('a partition of relation "%s" is named twice', name);
	END IF;

	IF colocate_with IS NOT NULL THEN
		relation.colocation_group := scheduler._colocation_group(colocate_with);
		model := scheduler._relation(colocate_with);
		buckets := coalesce(buckets, model.bucket_count);
	END IF;
	IF distribution = 'replicated' THEN
		buckets := coalesce(buckets, 1);
	END IF;
	IF buckets IS NULL AND (replicas > 0 OR num_nonnulls(partitions, shard_bytes, shard_rows) > 0) THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('cannot lay out relation "%s" without a number of buckets', name);
	END IF;
	IF buckets * partition_count > 20000000 THEN
		RAISE program_limit_exceeded USING
			MESSAGE = format('relation "%s" would have more than 20000000 shards', name);
	END IF;

	INSERT INTO scheduler.relations (name, distribution, external, bucket_count, colocation_group)
	VALUES (name, distribution, external,
			CASE WHEN coalesce(distribution, 'hash') = 'hash' THEN buckets END, relation.colocation_group)
	RETURNING * INTO relation;
	IF buckets IS NULL OR replicas = 0 THEN
		RETURN relation.relation_id;
	END IF;

	INSERT INTO scheduler.shards (relation_id, shard_id, partition_name, bucket, bytes, row_count)
	SELECT relation.relation_id, (p.number - 1) * buckets + b, p.name,
		   CASE relation.distribution WHEN 'hash' THEN b END, shard_bytes, shard_rows
	FROM unnest(coalesce(partitions, '{NULL}')) WITH ORDINALITY p(name, number),
		 generate_series(0, buckets - 1) b
	ORDER BY 2;
	IF external AND replicas IS NULL THEN
		RETURN relation.relation_id;
	END IF;

	INSERT INTO scheduler.replicas (relation_id, shard_id, node_id)
	SELECT relation.relation_id, p * buckets + l.bucket, l.node_id
	FROM generate_series(0, partition_count - 1) p,
		 (SELECT * FROM scheduler._copied_layout(model, replicas) WHERE NOT model.external
		  UNION ALL
		  SELECT * FROM scheduler._even_layout(relation, buckets, replicas)
		  WHERE model.external IS NOT FALSE) l
	ORDER BY 2, 3;
	RETURN relation.relation_id;
END
$$;

COMMENT ON FUNCTION scheduler.add_relation IS 'adds a relation, lays its shards out evenly over nodes and locations, and returns its id';
--
-- The stamps that version the catalog, and the cache that relies on them.
--

-- Not dumped: restoring the catalog's rows stamps them afresh.
CREATE TABLE scheduler._stamps (
	relation_id bigint,
	stamp bigint,
	PRIMARY KEY (relation_id, stamp)
);

COMMENT ON TABLE scheduler._stamps IS 'internal: a random value from each recent writer of a relation or of the nodes';

CREATE FUNCTION scheduler._refuse_write() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RAISE insufficient_privilege USING
		MESSAGE = format('table "%s" is maintained by the extension', TG_TABLE_NAME);
END
$$;

COMMENT ON FUNCTION scheduler._refuse_write IS 'internal: keeps SQL from changing the stamps, whatever has been granted';

CREATE TRIGGER refuse_write BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON scheduler._stamps
	EXECUTE FUNCTION scheduler._refuse_write();

CREATE FUNCTION scheduler._stamp() RETURNS trigger
AS 'MODULE_PATHNAME', 'scheduler_stamp' LANGUAGE c;

COMMENT ON FUNCTION scheduler._stamp IS 'internal: stamps the relation of a changed row';

CREATE FUNCTION scheduler._is_stamped(relation_id bigint) RETURNS boolean
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
	SELECT EXISTS (SELECT FROM scheduler._stamps s WHERE s.relation_id = $1)
$$;

COMMENT ON FUNCTION scheduler._is_stamped IS 'internal: whether a relation can be cached';

CREATE FUNCTION scheduler.repair_cache() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	t text;
BEGIN
	FOREACH t IN ARRAY ARRAY['nodes', 'relations', 'shards', 'replicas'] LOOP
		EXECUTE format('CREATE OR REPLACE TRIGGER stamp AFTER INSERT OR UPDATE OR DELETE ON scheduler.%I '
					   'FOR EACH ROW EXECUTE FUNCTION scheduler._stamp(%s)',
					   t, CASE t WHEN 'nodes' THEN 'nodes' END);
		EXECUTE format('ALTER TABLE scheduler.%I ENABLE ALWAYS TRIGGER stamp', t);
	END LOOP;

	-- ENABLE TRIGGER ALL demotes this one along with the stamps.
	ALTER TABLE scheduler.relations ENABLE ALWAYS TRIGGER default_distribution;

	-- Rows that came while the triggers were off have no stamp.
	UPDATE scheduler.nodes SET name = name WHERE node_id = (SELECT min(node_id) FROM scheduler.nodes);
	UPDATE scheduler.relations SET name = name;
END
$$;

COMMENT ON FUNCTION scheduler.repair_cache IS 'restores the triggers and stamps that caching needs';

REVOKE ALL ON FUNCTION scheduler._stamp, scheduler.repair_cache FROM PUBLIC;

SELECT scheduler.repair_cache();

CREATE FUNCTION scheduler._cache_stats()
RETURNS TABLE (entries bigint, bytes bigint, hits bigint, misses bigint, bypasses bigint, evictions bigint)
AS 'MODULE_PATHNAME', 'scheduler_cache_stats' LANGUAGE c PARALLEL RESTRICTED ROWS 1;

COMMENT ON FUNCTION scheduler._cache_stats IS 'internal: the row of cache_stats';

CREATE VIEW scheduler.cache_stats AS SELECT * FROM scheduler._cache_stats();

COMMENT ON VIEW scheduler.cache_stats IS 'the size and use of the cache of shard maps, over all databases';

CREATE FUNCTION scheduler.bucket_hosts(relation text, options jsonb DEFAULT '{}')
RETURNS TABLE (bucket integer, node_ids bigint[], nodes text[])
AS 'MODULE_PATHNAME', 'scheduler_bucket_hosts' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED;

COMMENT ON FUNCTION scheduler.bucket_hosts IS 'the nodes with a healthy replica of every shard of each bucket';
--
-- Readable views of the catalog.  They run with the caller's rights, so that
-- they show no more than the tables would.
--

CREATE VIEW scheduler.shard_placements WITH (security_invoker) AS
SELECT r.name AS relation, s.shard_id, s.partition_name, s.bucket, s.bytes, s.row_count, s.path,
	   n.node_id, n.name AS node, n.host, n.port, n.location, n.state, p.healthy
FROM scheduler.replicas p
JOIN scheduler.shards s USING (relation_id, shard_id)
JOIN scheduler.relations r USING (relation_id)
JOIN scheduler.nodes n USING (node_id);

COMMENT ON VIEW scheduler.shard_placements IS 'one row per replica, with names';

CREATE VIEW scheduler.node_summary WITH (security_invoker) AS
SELECT n.node_id, n.name AS node, n.host, n.port, n.role, n.state, n.location, n.capacity,
	   coalesce(held.relation_count, 0) AS relation_count,
	   coalesce(held.replica_count, 0) AS replica_count,
	   coalesce(held.unhealthy_count, 0) AS unhealthy_count,
	   coalesce(held.bytes, 0) AS bytes
FROM scheduler.nodes n
LEFT JOIN (SELECT node_id, count(DISTINCT relation_id) AS relation_count, count(*) AS replica_count,
				  count(*) FILTER (WHERE NOT p.healthy) AS unhealthy_count, sum(s.bytes) AS bytes
		   FROM scheduler.replicas p JOIN scheduler.shards s USING (relation_id, shard_id)
		   GROUP BY node_id) held USING (node_id);

COMMENT ON VIEW scheduler.node_summary IS 'one row per node, with what it stores';

CREATE VIEW scheduler.problems (problem, relation, shard_id, bucket, node, detail)
WITH (security_invoker) AS
WITH stored AS NOT MATERIALIZED (
	SELECT r.relation_id, r.name AS relation, r.distribution, r.colocation_group, s.shard_id, s.bucket,
		   coalesce(s.bucket_count, r.bucket_count) AS bucket_count
	FROM scheduler.relations r JOIN scheduler.shards s USING (relation_id)
	WHERE NOT r.external),
copies AS NOT MATERIALIZED (
	SELECT p.relation_id, p.shard_id, p.healthy, n.name AS node, n.state, n.location,
		   split_part(n.location, '/', 1) AS zone,
		   p.healthy AND n.state = 'active' AS usable,
		   p.healthy AND n.state <> 'down' AS intact
	FROM scheduler.replicas p JOIN scheduler.nodes n USING (node_id)),
spread AS (
	SELECT s.relation_id, s.relation, s.shard_id, s.bucket,
		   count(*) FILTER (WHERE c.usable) AS usable,
		   count(*) FILTER (WHERE c.intact) AS intact,
		   min(c.node) FILTER (WHERE c.intact) AS node,
		   -- The narrowest location that holds every intact replica.
		   CASE WHEN bool_or(c.intact AND c.location IS NULL) THEN NULL
				WHEN min(c.location) FILTER (WHERE c.intact) = max(c.location) FILTER (WHERE c.intact)
					THEN min(c.location) FILTER (WHERE c.intact)
				WHEN min(c.zone) FILTER (WHERE c.intact) = max(c.zone) FILTER (WHERE c.intact)
					THEN min(c.zone) FILTER (WHERE c.intact)
		   END AS location
	FROM stored s LEFT JOIN copies c USING (relation_id, shard_id)
	GROUP BY s.relation_id, s.relation, s.shard_id, s.bucket),
replicated AS MATERIALIZED (
	SELECT relation_id, relation, count(*) AS shards FROM stored
	WHERE distribution = 'replicated' GROUP BY relation_id, relation),
-- Shards that a bucketed fragment may have to read on one node.
bucketed AS NOT MATERIALIZED (
	SELECT s.*, CASE WHEN colocation_group IS NULL THEN relation_id END AS alone
	FROM stored s WHERE bucket IS NOT NULL)

SELECT 'no active node', NULL::text, NULL::bigint, NULL::integer, NULL::text,
	   'No storage or compute node is active.'
WHERE (EXISTS (SELECT FROM scheduler.nodes) OR EXISTS (SELECT FROM scheduler.relations))
  AND NOT EXISTS (SELECT FROM scheduler.nodes WHERE state = 'active' AND role <> 'coordinator')

UNION ALL
SELECT 'no usable replica', relation, shard_id, bucket, NULL,
	   coalesce((SELECT string_agg(CASE WHEN c.healthy THEN format('Node "%s" is %s.', c.node, c.state)
										ELSE format('The replica on node "%s" is unhealthy.', c.node) END,
								   ' ' ORDER BY c.node)
				 FROM copies c WHERE (c.relation_id, c.shard_id) = (s.relation_id, s.shard_id)),
				'The shard has no replica.')
FROM spread s WHERE usable = 0

UNION ALL
SELECT 'single replica', relation, shard_id, bucket, node,
	   format('The shard is lost if node "%s" fails.', node)
FROM spread WHERE intact = 1

UNION ALL
SELECT 'single location', relation, shard_id, bucket, NULL,
	   format('The shard is lost if location "%s" fails.', location)
FROM spread
WHERE intact > 1 AND location IS NOT NULL AND location NOT IN (
	-- No layout survives the loss of a location that holds all storage.
	SELECT place
	FROM scheduler.nodes n, LATERAL (SELECT n.location UNION SELECT split_part(n.location, '/', 1)) p(place)
	WHERE n.role = 'storage' AND place IS NOT NULL
	GROUP BY place HAVING count(*) = (SELECT count(*) FROM scheduler.nodes WHERE role = 'storage'))

UNION ALL
SELECT 'no common node', min(relation), NULL, bucket, NULL,
	   format('No active node has a healthy replica of every shard of the bucket%s.',
			  ' in colocation group "' || colocation_group || '"')
FROM (SELECT b.colocation_group, b.alone, b.bucket_count, b.bucket, b.shards,
			 min(b.relation) AS relation, count(*) AS held
	  FROM (SELECT *, count(*) OVER (PARTITION BY colocation_group, alone, bucket_count, bucket) AS shards
			FROM bucketed) b
	  JOIN copies c USING (relation_id, shard_id)
	  WHERE b.shards > 1 AND c.usable
	  GROUP BY b.colocation_group, b.alone, b.bucket_count, b.bucket, b.shards, c.node) per_node
GROUP BY colocation_group, alone, bucket_count, bucket, shards HAVING max(held) < shards

UNION ALL
SELECT 'incomplete copy', relation, NULL, NULL, node,
	   format('The node lacks a healthy replica of %s of the replicated relation''s shards.', sum(shards))
-- What each node should hold, less what it does: no plan can pair every node with every shard.
FROM (SELECT r.relation, n.name, r.shards FROM replicated r, scheduler.nodes n
	  WHERE n.role = 'storage' AND n.state = 'active'
	  UNION ALL
	  SELECT r.relation, c.node, -1 FROM replicated r JOIN copies c USING (relation_id)
	  WHERE c.usable) owed(relation, node, shards)
GROUP BY relation, node HAVING sum(shards) > 0

UNION ALL
SELECT 'invalid bucket', r.name, s.shard_id, s.bucket, NULL, fault
FROM scheduler.relations r JOIN scheduler.shards s USING (relation_id),
	 coalesce(scheduler._bucket_fault(r.distribution, r.bucket_count, s.bucket, s.bucket_count),
			  CASE WHEN s.bucket IS NULL AND r.bucket_count IS NOT NULL
				   THEN 'The relation has buckets, but the shard is in none.' END) fault
WHERE fault IS NOT NULL

UNION ALL
SELECT 'mixed bucket counts', min(r.name), NULL, NULL, NULL,
	   format('Bucket counts range from %s to %s%s.',
			  min(coalesce(s.bucket_count, r.bucket_count)), max(coalesce(s.bucket_count, r.bucket_count)),
			  ' in colocation group "' || r.colocation_group || '"')
FROM scheduler.relations r LEFT JOIN scheduler.shards s USING (relation_id)
GROUP BY r.colocation_group, CASE WHEN r.colocation_group IS NULL THEN r.relation_id END
HAVING min(coalesce(s.bucket_count, r.bucket_count)) < max(coalesce(s.bucket_count, r.bucket_count))

UNION ALL
SELECT 'cache disabled', NULL, NULL, NULL, NULL,
	   format('Trigger "stamp" on table "%s" is not enabled always. Call repair_cache().', name)
FROM unnest('{nodes, relations, shards, replicas}'::text[]) name
WHERE NOT EXISTS (SELECT FROM pg_trigger
				  WHERE tgrelid = to_regclass('scheduler.' || name) AND tgname = 'stamp' AND tgenabled = 'A')

UNION ALL
SELECT 'cache disabled', name, NULL, NULL, NULL, 'The relation has no stamp. Call repair_cache().'
FROM scheduler.relations WHERE NOT scheduler._is_stamped(relation_id);

COMMENT ON VIEW scheduler.problems IS 'whatever would make a plan fail or a failure lose data';
-- Scheduling a plan.  Each function computes the same schedule, so their rows join.

CREATE FUNCTION scheduler.fragments(plan jsonb, options jsonb DEFAULT '{}')
RETURNS TABLE (
	fragment_id integer, partitioning text, method text, instance_count integer,
	dop integer, wave integer, phase integer, buffer_type text,
	buffer_count integer, bucket_count integer, payload jsonb)
AS 'MODULE_PATHNAME', 'scheduler_fragments'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED ROWS 10;
COMMENT ON FUNCTION scheduler.fragments IS
	'each fragment of a plan: how it was placed, and when it starts';

CREATE FUNCTION scheduler.instances(plan jsonb, options jsonb DEFAULT '{}')
RETURNS TABLE (
	fragment_id integer, instance_no integer, instance_id uuid, node_id bigint,
	node text, host text, port integer, dop integer, buckets integer[],
	shard_ids bigint[], split_count integer, bytes bigint)
AS 'MODULE_PATHNAME', 'scheduler_instances'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED ROWS 100;
COMMENT ON FUNCTION scheduler.instances IS
	'each instance of a plan''s fragments: its node, and what it reads';

CREATE FUNCTION scheduler.splits(plan jsonb, options jsonb DEFAULT '{}')
RETURNS TABLE (
	fragment_id integer, instance_no integer, node_id bigint, node text,
	scan_id integer, relation text, shard_id bigint, bucket integer, path text,
	bytes bigint, driver integer, is_local boolean, partition_name text,
	"offset" bigint)
AS 'MODULE_PATHNAME', 'scheduler_splits'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED ROWS 1000;
COMMENT ON FUNCTION scheduler.splits IS
	'each split that a plan reads, with the instance that reads it';

CREATE FUNCTION scheduler.exchanges(plan jsonb, options jsonb DEFAULT '{}')
RETURNS TABLE (
	fragment_id integer, exchange_id integer, type text, senders integer,
	dop integer)
AS 'MODULE_PATHNAME', 'scheduler_exchanges'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED ROWS 10;
COMMENT ON FUNCTION scheduler.exchanges IS
	'each exchange of a plan, with the number of senders that it waits for';

CREATE FUNCTION scheduler.destinations(plan jsonb, options jsonb DEFAULT '{}')
RETURNS TABLE (
	fragment_id integer, from_instance_no integer, exchange_id integer,
	ordinal integer, to_fragment_id integer, to_instance_no integer,
	to_instance_id uuid, node_id bigint, host text, exchange_port integer,
	driver integer)
AS 'MODULE_PATHNAME', 'scheduler_destinations'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED ROWS 100;
COMMENT ON FUNCTION scheduler.destinations IS
	'where each fragment of a plan sends its rows';

CREATE FUNCTION scheduler.node_loads(plan jsonb, options jsonb DEFAULT '{}')
RETURNS TABLE (
	node_id bigint, node text, instance_count integer, split_count bigint,
	bytes bigint, load double precision, lower_bound double precision)
AS 'MODULE_PATHNAME', 'scheduler_node_loads'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED ROWS 100;
COMMENT ON FUNCTION scheduler.node_loads IS
	'each eligible node''s share of a plan, beside the least that the busiest can have';

CREATE FUNCTION scheduler.schedule(plan jsonb, options jsonb DEFAULT '{}')
RETURNS jsonb
AS 'MODULE_PATHNAME', 'scheduler_schedule'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION scheduler.schedule IS
	'a plan''s whole schedule as one document, for an engine to deploy from';

CREATE FUNCTION scheduler.explain(plan jsonb, options jsonb DEFAULT '{}', format text DEFAULT 'text')
RETURNS text
AS 'MODULE_PATHNAME', 'scheduler_explain'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION scheduler.explain IS
	'a plan''s schedule for people to read, in the format text, starrocks or dot';

--
-- Plans from the engines' own text.
--

CREATE FUNCTION scheduler.import_plan(text text) RETURNS jsonb
AS 'MODULE_PATHNAME', 'scheduler_import_plan'
LANGUAGE C STABLE STRICT PARALLEL SAFE;

COMMENT ON FUNCTION scheduler.import_plan IS 'turns the EXPLAIN of StarRocks, Trino or Presto into a plan';

CREATE FUNCTION scheduler._has_relation(relation text, in_group boolean) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
	SELECT EXISTS (SELECT FROM scheduler.relations
				   WHERE name = relation AND (colocation_group IS NOT NULL OR NOT in_group))
$$;

COMMENT ON FUNCTION scheduler._has_relation IS 'internal: whether the catalog has a relation, perhaps in a colocation group';

CREATE FUNCTION scheduler._shard_count(relation text) RETURNS bigint
LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
	SELECT (SELECT count(*) FROM scheduler.shards s WHERE s.relation_id = r.relation_id)
	FROM scheduler.relations r WHERE name = relation
$$;

COMMENT ON FUNCTION scheduler._shard_count IS 'internal: how many shards a relation has, or null if the catalog lacks it';

-- A scan reads the same buckets of each of its partitions.  So if the listed
-- shards touch as many partitions as it reads, those are the ones, and
-- likewise for buckets where all partitions are bucketed alike.
CREATE FUNCTION scheduler._settle_scan(
	relation text, listed bigint[], partition_count integer, shard_count integer,
	OUT partitions text[], OUT buckets integer[], OUT complete boolean)
LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
	WITH shard AS (
		SELECT s.shard_id, s.partition_name, s.bucket,
			   coalesce(s.bucket_count, r.bucket_count) AS bucket_count
		FROM scheduler.shards s JOIN scheduler.relations r USING (relation_id)
		WHERE r.name = relation
	), by_partition AS (
		SELECT CASE WHEN count(partition_name) = cardinality(listed)
					 AND count(DISTINCT partition_name) = partition_count
					THEN array_agg(DISTINCT partition_name COLLATE "C") END AS names
		FROM shard WHERE shard_id = ANY (listed)
	), candidate AS (
		SELECT shard.* FROM shard, by_partition
		WHERE names IS NULL OR partition_name = ANY (names)
	), by_bucket AS (
		SELECT CASE WHEN count(bucket) = cardinality(listed)
					 AND count(DISTINCT bucket) * partition_count = shard_count
					 AND (SELECT count(DISTINCT bucket_count) FROM candidate) = 1
					THEN array_agg(DISTINCT bucket) END AS numbers
		FROM candidate WHERE shard_id = ANY (listed)
	)
	SELECT names, numbers,
		   shard_count = (SELECT count(*) FROM candidate
						  WHERE numbers IS NULL OR bucket = ANY (numbers))
		   AND cardinality(listed) = (SELECT count(*) FROM shard WHERE shard_id = ANY (listed))
	FROM by_partition, by_bucket
$$;

COMMENT ON FUNCTION scheduler._settle_scan IS 'internal: the partitions and buckets that the start of a tablet list settles';
--
-- Nodes from the engines' own listings.
--

CREATE FUNCTION scheduler._read_nodes(text text)
RETURNS TABLE (line integer, node_id bigint, name text, host text, port integer,
			   exchange_port integer, role text, state text, cores integer, location text)
AS 'MODULE_PATHNAME', 'scheduler_read_nodes'
LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

COMMENT ON FUNCTION scheduler._read_nodes IS 'internal: the rows of a listing of nodes';

-- A plan made while the table was empty would scan it for each node.
CREATE FUNCTION scheduler.import_nodes(text text) RETURNS integer
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
	listed record;
	stored scheduler.nodes;
	node scheduler.nodes;
	total integer := 0;
BEGIN
	-- Two imports must not both find a node missing.
	LOCK scheduler.nodes IN SHARE ROW EXCLUSIVE MODE;

	FOR listed IN
		SELECT r.*, first_value(r.line) OVER same AS first_line,
			   to_jsonb(r) - 'line' = first_value(to_jsonb(r) - 'line') OVER same AS agrees
		FROM scheduler._read_nodes(coalesce(text, '')) r
		WINDOW same AS (PARTITION BY r.name ORDER BY r.line) ORDER BY r.line
	LOOP
		IF NOT listed.agrees THEN
			RAISE unique_violation USING
				MESSAGE = format('node "%s" at line %s is listed differently at line %s',
								 listed.name, listed.line, listed.first_line);
		END IF;
		CONTINUE WHEN listed.line <> listed.first_line;
		total := total + 1;

		-- A node with the listed id and host is the same one, renamed.
		SELECT * INTO stored FROM scheduler.nodes n WHERE n.node_id = listed.node_id;
		IF NOT FOUND THEN
			SELECT * INTO stored FROM scheduler.nodes n WHERE n.name = listed.name;
		ELSIF stored.name <> listed.name AND stored.host IS DISTINCT FROM listed.host THEN
			RAISE unique_violation USING
				MESSAGE = format('id %s at line %s belongs to node "%s", which is on another host',
								 listed.node_id, listed.line, stored.name);
		END IF;

		IF stored.name IS NULL THEN
			INSERT INTO scheduler.nodes (node_id, name, host, port, exchange_port, role, state, cores, location)
			VALUES (coalesce(listed.node_id, scheduler._next_node_id()), listed.name, listed.host,
					listed.port, listed.exchange_port, coalesce(listed.role, 'storage'), listed.state,
					listed.cores, listed.location);
			CONTINUE;
		END IF;

		-- What the listing does not show stays as it is, blacklisting included.
		node := stored;
		node.node_id := coalesce(listed.node_id, stored.node_id);
		node.host := coalesce(listed.host, stored.host);
		node.port := coalesce(listed.port, stored.port);
		node.exchange_port := coalesce(listed.exchange_port, stored.exchange_port);
		node.role := coalesce(listed.role, nullif(stored.role, 'coordinator'), 'storage');
		node.cores := coalesce(listed.cores, stored.cores);
		node.location := coalesce(listed.location, stored.location);
		IF (stored.state, listed.state) <> ('blacklisted', 'active') THEN
			node.state := listed.state;
		END IF;

		UPDATE scheduler.nodes n
		SET (node_id, host, port, exchange_port, role, state, cores, location) =
			(node.node_id, node.host, node.port, node.exchange_port, node.role, node.state,
			 node.cores, node.location)
		WHERE n.node_id = stored.node_id AND node IS DISTINCT FROM stored;
	END LOOP;
	RETURN total;
END
$$;

COMMENT ON FUNCTION scheduler.import_nodes IS 'adds or updates the nodes in an engine''s own listing, and returns their number';
--
-- Shards and replicas from StarRocks' listings of tablets.
--

CREATE FUNCTION scheduler._read_tablets(text text,
	OUT shard_ids bigint[], OUT bytes bigint[], OUT row_counts bigint[],
	OUT replica_shard_ids bigint[], OUT node_ids bigint[], OUT healthy boolean[], OUT lines bigint[],
	OUT last_line integer)
AS 'MODULE_PATHNAME', 'scheduler_read_tablets'
LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

COMMENT ON FUNCTION scheduler._read_tablets IS 'internal: a listing of tablets as arrays by shard and by replica, in order of id';

-- Finds or adds the relation, locks it against other imports, and returns its
-- row as it is to be.  The row is stored later, once the old shards are gone.
CREATE FUNCTION scheduler._relation_for_import(
	relation text, bucket_count integer, partition_name text, colocate_with text)
RETURNS scheduler.relations LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	target scheduler.relations;
	keeps_others boolean;
BEGIN
	INSERT INTO scheduler.relations (name)
	SELECT relation WHERE NOT EXISTS (SELECT FROM scheduler.relations r WHERE r.name = relation)
	ON CONFLICT DO NOTHING;
	SELECT * INTO STRICT target FROM scheduler.relations r WHERE r.name = relation FOR NO KEY UPDATE;

	IF colocate_with <> relation THEN
		target.colocation_group := scheduler._colocation_group(colocate_with);
		target.bucket_count := (scheduler._relation(colocate_with)).bucket_count;
	END IF;

	keeps_others := partition_name IS NOT NULL AND EXISTS (
		SELECT FROM scheduler.shards s
		WHERE s.relation_id = target.relation_id AND s.bucket IS NOT NULL
		  AND s.partition_name IS DISTINCT FROM _relation_for_import.partition_name);
	IF target.colocation_group IS NULL AND NOT keeps_others THEN
		target.bucket_count := bucket_count;
	ELSIF target.colocation_group IS NOT NULL AND bucket_count <> target.bucket_count THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('relation "%s" cannot have %s buckets', relation, bucket_count),
			DETAIL = format('Its colocation group "%s" has %s.', target.colocation_group, target.bucket_count);
	END IF;

	IF target.bucket_count IS NOT NULL OR target.colocation_group IS NOT NULL OR keeps_others THEN
		target.distribution := 'hash';
	ELSIF target.distribution = 'hash' THEN
		target.distribution := 'random';
	END IF;
	RETURN target;
END
$$;

COMMENT ON FUNCTION scheduler._relation_for_import IS 'internal: the row that a relation is to have after an import';

-- Only rows that differ are written, so importing the same text changes nothing.
-- Nested loops are off because a cached plan takes every array to be short.
CREATE FUNCTION scheduler.import_shards(
	relation text,
	text text,
	bucket_count integer DEFAULT NULL,
	partition_name text DEFAULT NULL,
	colocate_with text DEFAULT NULL)
RETURNS integer LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off AS $$
#variable_conflict use_column
DECLARE
	listed record;
	unknown record;
	target scheduler.relations;
	total integer;
	buckets integer := bucket_count;
	part text := partition_name;
BEGIN
	IF relation IS NULL OR relation = '' THEN
		RAISE invalid_parameter_value USING MESSAGE = 'the relation must have a name';
	END IF;
	IF buckets NOT BETWEEN 1 AND 1000000 THEN
		RAISE invalid_parameter_value USING MESSAGE = 'bucket_count must be between 1 and 1000000';
	END IF;
	SELECT * INTO listed FROM scheduler._read_tablets(coalesce(text, ''));
	total := cardinality(listed.shard_ids);

	SELECT * INTO unknown FROM (SELECT unnest(listed.node_ids) AS node_id, unnest(listed.lines) AS line) l
	WHERE node_id NOT IN (SELECT node_id FROM scheduler.nodes) ORDER BY line LIMIT 1;
	IF FOUND THEN
		RAISE undefined_object USING
			MESSAGE = format('backend %s at line %s is not in the catalog', unknown.node_id, unknown.line),
			HINT = 'Import the output of SHOW BACKENDS with import_nodes first.';
	END IF;

	target := scheduler._relation_for_import(relation, buckets, part, colocate_with);
	IF target.colocation_group IS NOT NULL THEN
		buckets := coalesce(target.bucket_count, buckets);
	END IF;
	IF total % buckets <> 0 OR (part IS NOT NULL AND total <> buckets) THEN
		RAISE data_exception USING
			MESSAGE = format('the %s tablets up to line %s do not fit %s buckets',
							 total, listed.last_line, buckets),
			DETAIL = 'Each partition has one tablet in each bucket.',
			HINT = 'Check that the text is whole. Import partitions one at a time if their bucket counts differ.';
	END IF;

	DELETE FROM scheduler.shards s
	WHERE relation_id = target.relation_id AND (part IS NULL OR partition_name = part)
	  AND NOT EXISTS (SELECT FROM unnest(listed.shard_ids) id WHERE id = s.shard_id);

	-- One statement, so that shards and relation are checked once both have changed.
	WITH shard AS MATERIALIZED (
		SELECT shard_id, (rank - 1) % buckets AS bucket, nullif(buckets, target.bucket_count) AS bucket_count,
			   bytes, row_count
		FROM unnest(listed.shard_ids, listed.bytes, listed.row_counts)
			 WITH ORDINALITY l (shard_id, bytes, row_count, rank)
	), changed_relation AS (
		UPDATE scheduler.relations r
		SET (distribution, bucket_count, colocation_group) =
			(target.distribution, target.bucket_count, target.colocation_group)
		WHERE relation_id = target.relation_id AND r IS DISTINCT FROM target
	), changed AS (
		UPDATE scheduler.shards s
		SET (partition_name, bucket, bucket_count, bytes, row_count) =
			(part, l.bucket, l.bucket_count, coalesce(l.bytes, s.bytes), coalesce(l.row_count, s.row_count))
		FROM shard l
		WHERE s.relation_id = target.relation_id AND s.shard_id = l.shard_id
		  AND (s.partition_name, s.bucket, s.bucket_count, s.bytes, s.row_count) IS DISTINCT FROM
			  (part, l.bucket, l.bucket_count, coalesce(l.bytes, s.bytes), coalesce(l.row_count, s.row_count))
	)
	INSERT INTO scheduler.shards (relation_id, shard_id, partition_name, bucket, bucket_count, bytes, row_count)
	SELECT target.relation_id, shard_id, part, bucket, bucket_count, bytes, row_count FROM shard l
	WHERE NOT EXISTS (SELECT FROM scheduler.shards s
					  WHERE s.relation_id = target.relation_id AND s.shard_id = l.shard_id);

	WITH difference AS MATERIALIZED (
		SELECT shard_id, node_id, p.healthy AS was, l.healthy
		FROM (SELECT unnest(listed.replica_shard_ids) AS shard_id, unnest(listed.node_ids) AS node_id,
					 unnest(listed.healthy) AS healthy) l
		FULL JOIN (SELECT * FROM scheduler.replicas
				   WHERE relation_id = target.relation_id
					 AND shard_id IN (SELECT unnest(listed.shard_ids))) p USING (shard_id, node_id)
		WHERE p.healthy IS DISTINCT FROM l.healthy
	), gone AS (
		DELETE FROM scheduler.replicas p USING difference d
		WHERE d.healthy IS NULL
		  AND (p.relation_id, p.shard_id, p.node_id) = (target.relation_id, d.shard_id, d.node_id)
	), changed AS (
		UPDATE scheduler.replicas p SET healthy = d.healthy FROM difference d
		WHERE d.healthy <> d.was
		  AND (p.relation_id, p.shard_id, p.node_id) = (target.relation_id, d.shard_id, d.node_id)
	)
	INSERT INTO scheduler.replicas (relation_id, shard_id, node_id, healthy)
	SELECT target.relation_id, shard_id, node_id, healthy FROM difference WHERE was IS NULL;

	IF part IS NOT NULL AND target.distribution = 'hash' AND EXISTS (
		SELECT FROM scheduler.shards WHERE relation_id = target.relation_id AND bucket IS NULL)
	THEN
		RAISE WARNING USING
			MESSAGE = format('only some partitions of relation "%s" have buckets', relation),
			HINT = 'Import each partition with its bucket_count, or the relation cannot be read by bucket.';
	END IF;
	RETURN total;
END
$$;

COMMENT ON FUNCTION scheduler.import_shards IS 'replaces a relation''s shards and replicas by those in a listing of tablets, and returns the number of shards';

-- Placement without a plan

CREATE FUNCTION assign(relation text, options jsonb DEFAULT '{}')
RETURNS TABLE (relation text, shard_id bigint, bucket integer, path text,
               bytes bigint, node_id bigint, node text, host text,
               port integer)
AS 'MODULE_PATHNAME', 'scheduler_assign'
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED;

COMMENT ON FUNCTION assign(text, jsonb) IS
    'the node that should read each shard of a relation';

CREATE FUNCTION assign_colocated(relations text[], options jsonb DEFAULT '{}')
RETURNS TABLE (relation text, shard_id bigint, bucket integer, path text,
               bytes bigint, node_id bigint, node text, host text,
               port integer)
AS 'MODULE_PATHNAME', 'scheduler_assign_colocated'
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED;

COMMENT ON FUNCTION assign_colocated(text[], jsonb) IS
    'the node that should read each shard, with each bucket on one node';

CREATE FUNCTION assign_items(keys text[], weights bigint[] DEFAULT NULL,
                             options jsonb DEFAULT '{}')
RETURNS TABLE (key text, weight bigint, node_id bigint, node text)
AS 'MODULE_PATHNAME', 'scheduler_assign_items'
LANGUAGE c STABLE PARALLEL RESTRICTED;

COMMENT ON FUNCTION assign_items(text[], bigint[], jsonb) IS
    'a node for each item of work that any node can do';

CREATE FUNCTION route(relation text, bucket integer, options jsonb DEFAULT '{}')
RETURNS TABLE (node_id bigint, node text, host text, port integer, path text)
AS 'MODULE_PATHNAME', 'scheduler_route'
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 1;

COMMENT ON FUNCTION route(text, integer, jsonb) IS
    'where to send a read of one bucket';

-- Simulation

CREATE FUNCTION scheduler.simulate(workload jsonb, options jsonb DEFAULT '{}')
RETURNS TABLE (
    query_no integer, query text, fragment_id integer, instance_no integer,
    node_id bigint, node text, runner integer,
    scan_id integer, split_no bigint, shard_id bigint, path text,
    attempt integer, level integer,
    arrival_ms double precision, queued_ms double precision,
    start_ms double precision, end_ms double precision,
    bytes bigint, outcome text)
AS 'MODULE_PATHNAME', 'scheduler_simulate'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION scheduler.simulate(jsonb, jsonb)
IS 'runs a workload on a virtual clock: one row per quantum';

CREATE FUNCTION scheduler.simulate_queries(workload jsonb, options jsonb DEFAULT '{}')
RETURNS TABLE (
    query_no integer, query text, state text,
    arrival_ms double precision, start_ms double precision,
    end_ms double precision, latency_ms double precision,
    run_ms double precision, quanta bigint, peak_splits bigint, error text)
AS 'MODULE_PATHNAME', 'scheduler_simulate_queries'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION scheduler.simulate_queries(jsonb, jsonb)
IS 'runs a workload on a virtual clock: one row per query';

CREATE FUNCTION scheduler.simulate_trace(workload jsonb, options jsonb DEFAULT '{}')
RETURNS jsonb
AS 'MODULE_PATHNAME', 'scheduler_simulate_trace'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION scheduler.simulate_trace(jsonb, jsonb)
IS 'runs a workload on a virtual clock: a timeline in the Trace Event format';

CREATE FUNCTION scheduler.simulate_worker(scenario jsonb)
RETURNS TABLE (
    split text, start_ms bigint, end_ms bigint,
    level integer, priority_ns bigint,
    level_after integer, priority_after_ns bigint, level_times_ns bigint[])
AS 'MODULE_PATHNAME', 'scheduler_simulate_worker'
LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION scheduler.simulate_worker(jsonb)
IS 'runs scripted splits through one node''s multilevel queue: one row per quantum';
--
-- Live queries.  Their state is in the service, a background worker.
--

CREATE FUNCTION scheduler.submit(plan jsonb, options jsonb DEFAULT '{}')
RETURNS uuid
AS 'MODULE_PATHNAME', 'scheduler_submit' LANGUAGE C;
COMMENT ON FUNCTION scheduler.submit IS 'start a query from a plan';

CREATE FUNCTION scheduler.submit_items(keys text[], weights bigint[] DEFAULT NULL,
	options jsonb DEFAULT '{}')
RETURNS uuid
AS 'MODULE_PATHNAME', 'scheduler_submit_items' LANGUAGE C;
COMMENT ON FUNCTION scheduler.submit_items IS 'start a query from a list of jobs that any node can do';

CREATE FUNCTION scheduler.add_splits(query_id uuid, scan_id integer, paths text[],
	bytes bigint[] DEFAULT NULL,
	buckets integer[] DEFAULT NULL,
	hosts text[] DEFAULT NULL,
	remote boolean DEFAULT NULL)
RETURNS integer
AS 'MODULE_PATHNAME', 'scheduler_add_splits' LANGUAGE C;
COMMENT ON FUNCTION scheduler.add_splits IS 'feed an open scan, and count the paths that were new';

CREATE FUNCTION scheduler.no_more_splits(query_id uuid, scan_id integer)
RETURNS void
AS 'MODULE_PATHNAME', 'scheduler_no_more_splits' LANGUAGE C;
COMMENT ON FUNCTION scheduler.no_more_splits IS 'close an open scan';

CREATE FUNCTION scheduler.wait_query(query_id uuid, timeout interval DEFAULT '1 minute')
RETURNS text
AS 'MODULE_PATHNAME', 'scheduler_wait_query' LANGUAGE C;
COMMENT ON FUNCTION scheduler.wait_query IS 'wait for a query to end, and return its state';

CREATE FUNCTION scheduler.cancel_query(query_id uuid)
RETURNS boolean
AS 'MODULE_PATHNAME', 'scheduler_cancel_query' LANGUAGE C;
COMMENT ON FUNCTION scheduler.cancel_query IS 'end a query; false if it had ended already';

CREATE FUNCTION scheduler.take(node text, max_leases integer DEFAULT 1, timeout interval DEFAULT '0')
RETURNS TABLE (lease_id bigint, query_id uuid, fragment_id integer, instance_no integer,
	scan_id integer, shard_id bigint, path text, attempt integer,
	expires_at timestamptz, inputs jsonb, outputs jsonb, payload jsonb,
	instance_id uuid, relation text, bucket integer, bytes bigint,
	"offset" bigint)
AS 'MODULE_PATHNAME', 'scheduler_take' LANGUAGE C ROWS 1;
COMMENT ON FUNCTION scheduler.take IS 'lease a node''s next work';

CREATE FUNCTION scheduler.report_lease(lease_id bigint, outcome text, error text DEFAULT NULL,
	elapsed interval DEFAULT NULL,
	retry_after interval DEFAULT NULL)
RETURNS boolean
AS 'MODULE_PATHNAME', 'scheduler_report_lease' LANGUAGE C;
COMMENT ON FUNCTION scheduler.report_lease IS 'renew or give up a lease; false if it is no longer the caller''s';

CREATE FUNCTION scheduler.report_leases(lease_ids bigint[], outcome text, error text DEFAULT NULL,
	elapsed interval DEFAULT NULL,
	retry_after interval DEFAULT NULL)
RETURNS boolean[]
AS 'MODULE_PATHNAME', 'scheduler_report_leases' LANGUAGE C;
COMMENT ON FUNCTION scheduler.report_leases IS 'report one outcome for several leases';

REVOKE ALL ON FUNCTION scheduler.submit, scheduler.submit_items, scheduler.add_splits,
	scheduler.no_more_splits, scheduler.cancel_query, scheduler.take, scheduler.report_lease,
	scheduler.report_leases FROM PUBLIC;

CREATE FUNCTION scheduler._announce_node_change()
RETURNS trigger
AS 'MODULE_PATHNAME', 'scheduler_announce_node_change' LANGUAGE C;
COMMENT ON FUNCTION scheduler._announce_node_change IS 'internal: has calls pass on the node states once this transaction ends';

CREATE TRIGGER announce_change AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON scheduler.nodes
	FOR EACH STATEMENT EXECUTE FUNCTION scheduler._announce_node_change();
COMMENT ON TRIGGER announce_change ON scheduler.nodes IS 'lets live queries react while every worker sleeps';

--
-- Views of live and recent queries.  Their functions return only the queries
-- that the caller may see, and each view fetches only the queries that its
-- conditions on query_id select.
--

CREATE FUNCTION scheduler._list_queries()
RETURNS TABLE (query_id uuid, owner oid, state text, policy text, submitted_at timestamptz,
	ended_at timestamptz, split_count bigint, finished_splits bigint, run_time interval,
	error_code text, error text)
AS 'MODULE_PATHNAME', 'scheduler_list_queries' LANGUAGE C ROWS 100;
COMMENT ON FUNCTION scheduler._list_queries IS 'the rows of the view queries';

CREATE VIEW scheduler.queries WITH (security_invoker) AS
SELECT query_id, pg_catalog.pg_get_userbyid(owner) AS owner, state, policy, submitted_at, ended_at,
	   split_count, finished_splits, run_time, error_code, error
FROM scheduler._list_queries();
COMMENT ON VIEW scheduler.queries IS 'one row per live or recent query';

CREATE FUNCTION scheduler._list_fragments(query_id uuid)
RETURNS TABLE (fragment_id integer, state text, instance_count integer, started_at timestamptz,
	ended_at timestamptz, split_count bigint, finished_splits bigint, run_time interval)
AS 'MODULE_PATHNAME', 'scheduler_list_fragments' LANGUAGE C STRICT ROWS 10;
COMMENT ON FUNCTION scheduler._list_fragments IS 'one query''s rows of the view query_fragments';

CREATE VIEW scheduler.query_fragments WITH (security_invoker) AS
SELECT q.query_id, f.* FROM scheduler._list_queries() q, scheduler._list_fragments(q.query_id) f;
COMMENT ON VIEW scheduler.query_fragments IS 'one row per fragment of a live or recent query';

CREATE FUNCTION scheduler._list_instances(query_id uuid)
RETURNS TABLE (fragment_id integer, instance_no integer, node_id bigint, node text,
	instance_id uuid, state text, split_count bigint, finished_splits bigint, run_time interval)
AS 'MODULE_PATHNAME', 'scheduler_list_instances' LANGUAGE C STRICT ROWS 100;
COMMENT ON FUNCTION scheduler._list_instances IS 'one query''s rows of the view query_instances';

CREATE VIEW scheduler.query_instances WITH (security_invoker) AS
SELECT q.query_id, i.* FROM scheduler._list_queries() q, scheduler._list_instances(q.query_id) i;
COMMENT ON VIEW scheduler.query_instances IS 'one row per instance of a live or recent query';

CREATE FUNCTION scheduler._list_splits(query_id uuid)
RETURNS TABLE (fragment_id integer, instance_no integer, node_id bigint, node text,
	scan_id integer, relation text, shard_id bigint, bucket integer, path text, bytes bigint,
	state text, attempts integer, lease_id bigint, expires_at timestamptz, run_time interval,
	error text)
AS 'MODULE_PATHNAME', 'scheduler_list_splits' LANGUAGE C STRICT ROWS 100;
COMMENT ON FUNCTION scheduler._list_splits IS 'one query''s rows of the view query_splits';

CREATE VIEW scheduler.query_splits WITH (security_invoker) AS
SELECT q.query_id, s.* FROM scheduler._list_queries() q, scheduler._list_splits(q.query_id) s;
COMMENT ON VIEW scheduler.query_splits IS 'one row per split of a live or recent query';

CREATE FUNCTION scheduler._list_nodes()
RETURNS TABLE (node_id bigint, waiting bigint, running bigint, blocked bigint, finished bigint,
	failed bigint, run_time interval, idle_workers integer, last_take timestamptz)
AS 'MODULE_PATHNAME', 'scheduler_list_nodes' LANGUAGE C ROWS 100;
COMMENT ON FUNCTION scheduler._list_nodes IS 'the figures of the view node_activity';

CREATE VIEW scheduler.node_activity WITH (security_invoker) AS
SELECT node_id, n.name AS node, n.state, coalesce(a.waiting, 0) AS waiting,
	   coalesce(a.running, 0) AS running, coalesce(a.blocked, 0) AS blocked,
	   coalesce(a.finished, 0) AS finished, coalesce(a.failed, 0) AS failed,
	   coalesce(a.run_time, '0') AS run_time, coalesce(a.idle_workers, 0) AS idle_workers,
	   a.last_take
FROM scheduler.nodes n LEFT JOIN scheduler._list_nodes() a USING (node_id);
COMMENT ON VIEW scheduler.node_activity IS 'one row per node, with the work of all queries';
--
-- PostgreSQL servers as nodes.  What guards these functions is USAGE on each
-- foreign server and the caller's user mapping.
--

CREATE FUNCTION scheduler.run(query text, options jsonb DEFAULT '{}', params text[] DEFAULT '{}')
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'scheduler_run' LANGUAGE c VOLATILE;

COMMENT ON FUNCTION scheduler.run IS 'runs a query on PostgreSQL nodes, once for each bucket of its {relations}, and returns all the rows';

CREATE FUNCTION scheduler._ask_nodes(nodes text[], servers text[], query text, params text[], options jsonb)
RETURNS TABLE (node text, answer text, latency interval, error text, login_refused boolean)
AS 'MODULE_PATHNAME', 'scheduler_ask_nodes' LANGUAGE c VOLATILE;

COMMENT ON FUNCTION scheduler._ask_nodes IS 'internal: runs a one-value query on many nodes at once';

CREATE FUNCTION scheduler.check_nodes(options jsonb DEFAULT '{}')
RETURNS TABLE (node text, state text, latency interval, error text, lag interval)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
	WITH probes AS MATERIALIZED (
		SELECT a.*, make_interval(secs => a.answer::float8) AS lag
		FROM (SELECT array_agg(n.name), array_agg(n.server)
			  FROM scheduler.nodes n JOIN pg_foreign_server s ON s.srvname = n.server) n(names, servers),
		-- The last commit's age alone would make the standby of an idle primary lag.
		scheduler._ask_nodes(n.names, n.servers, $probe$
			SELECT CASE
				WHEN NOT pg_catalog.pg_is_in_recovery() THEN NULL
				WHEN EXISTS (SELECT FROM pg_catalog.pg_stat_wal_receiver
							 WHERE coalesce(status, 'streaming') = 'streaming')
				 AND pg_catalog.pg_last_wal_receive_lsn() <= pg_catalog.pg_last_wal_replay_lsn() THEN 0
				ELSE greatest(0, extract(epoch FROM pg_catalog.now() - coalesce(
					pg_catalog.pg_last_xact_replay_timestamp(), pg_catalog.pg_postmaster_start_time())))
			END$probe$, NULL, options) a),
	-- These conditions are checked again on a row that an operator changes meanwhile.
	changed AS (
		UPDATE scheduler.nodes n
		SET state = CASE WHEN n.state IN ('draining', 'blacklisted') THEN n.state
						 WHEN p.error IS NULL THEN 'active' ELSE 'down' END,
			lag = CASE WHEN p.error IS NULL THEN p.lag ELSE n.lag END
		FROM probes p
		WHERE p.node = n.name AND NOT p.login_refused
		  AND CASE WHEN p.error IS NULL THEN n.state = 'down' OR n.lag IS DISTINCT FROM p.lag
				   ELSE n.state = 'active' END
		RETURNING n.name, n.state)
	SELECT n.name, coalesce(c.state, n.state), p.latency,
		   CASE WHEN n.server IS NULL THEN 'node has no server'
				WHEN p.node IS NULL THEN format('server "%s" does not exist', n.server)
				ELSE p.error END,
		   p.lag
	FROM scheduler.nodes n
	LEFT JOIN probes p ON p.node = n.name
	LEFT JOIN changed c ON c.name = n.name
	ORDER BY n.node_id
$$;

COMMENT ON FUNCTION scheduler.check_nodes IS 'probes every PostgreSQL node at once, and records its state and standby lag';

CREATE FUNCTION scheduler.refresh_sizes(relation text, options jsonb DEFAULT '{}')
RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	id bigint := (scheduler._relation(relation)).relation_id;
	pathless bigint := (SELECT min(shard_id) FROM scheduler.shards WHERE relation_id = id AND path IS NULL);
	sizes jsonb := '[]';
	reply record;
	missed record;
	measured bigint;
BEGIN
	IF pathless IS NOT NULL THEN
		RAISE object_not_in_prerequisite_state USING
			MESSAGE = format('shard %s of relation "%s" has no path', pathless, relation);
	END IF;

	FOR reply IN
		WITH held AS (
			SELECT n.name, n.server, jsonb_object_agg(s.shard_id, s.path)::text AS paths
			FROM scheduler.shards s
			JOIN scheduler.replicas p USING (relation_id, shard_id)
			JOIN scheduler.nodes n USING (node_id)
			WHERE s.relation_id = id AND p.healthy AND n.state IN ('active', 'draining')
			GROUP BY n.node_id ORDER BY n.node_id)
		SELECT a.* FROM (SELECT array_agg(name), array_agg(server), array_agg(paths) FROM held) h(names, servers, paths),
		-- A shard may itself be partitioned.  What stores no rows, such as a view, has no size.
		scheduler._ask_nodes(h.names, h.servers, $sizes$
			SELECT pg_catalog.jsonb_agg(size) FROM (
				SELECT shard.key AS shard_id, pg_catalog.sum(pg_catalog.pg_table_size(c.oid)) AS bytes,
					   CASE WHEN pg_catalog.min(c.reltuples) >= 0
							THEN pg_catalog.sum(c.reltuples::bigint) END AS row_count
				FROM pg_catalog.jsonb_each_text($1) shard, pg_catalog.to_regclass(shard.value) root,
					 LATERAL (SELECT root UNION SELECT relid FROM pg_catalog.pg_partition_tree(root)) part(oid)
				JOIN pg_catalog.pg_class c ON c.oid = part.oid AND c.relkind IN ('r', 'm')
				GROUP BY shard.key) size$sizes$, h.paths, options) a
	LOOP
		IF reply.error IS NOT NULL THEN
			RAISE WARNING connection_failure USING MESSAGE = format('node "%s" failed: %s', reply.node, reply.error);
		END IF;
		sizes := sizes || coalesce(reply.answer::jsonb, '[]');
	END LOOP;

	UPDATE scheduler.shards s SET bytes = m.bytes, row_count = coalesce(m.row_count, s.row_count)
	FROM (SELECT r.shard_id, max(r.bytes) AS bytes, max(r.row_count) AS row_count
		  FROM jsonb_to_recordset(sizes) r(shard_id bigint, bytes bigint, row_count bigint)
		  GROUP BY r.shard_id) m
	WHERE s.relation_id = id AND s.shard_id = m.shard_id;
	GET DIAGNOSTICS measured = ROW_COUNT;

	SELECT count(*), min(shard_id) INTO missed FROM (
		SELECT shard_id FROM scheduler.shards WHERE relation_id = id
		EXCEPT SELECT shard_id FROM jsonb_to_recordset(sizes) r(shard_id bigint)) unmeasured;
	IF missed.count > 0 THEN
		RAISE WARNING USING
			MESSAGE = format('could not measure %s of the shards of relation "%s"', missed.count, relation),
			DETAIL = format('No node that answered has a table at the path of shard %s.', missed.min);
	END IF;
	RETURN measured;
END
$$;

COMMENT ON FUNCTION scheduler.refresh_sizes IS 'fetches the sizes of a relation''s shards from its PostgreSQL nodes, and returns how many it got';
--
-- Recording a table that is sharded with postgres_fdw.
--

CREATE FUNCTION scheduler._foreign_partitions(parent regclass)
RETURNS TABLE (leaf regclass, server text, path text, bucket integer, hashing text, bucket_count integer)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT c.oid, s.srvname::text,
		   format('%I.%I', coalesce(o.names ->> 'schema_name', n.nspname), coalesce(o.names ->> 'table_name', c.relname)),
		   h.bound[2]::integer, h.hashing, h.bound[1]::integer
	FROM pg_partition_tree(parent) tree
	JOIN pg_class c ON c.oid = tree.relid
	JOIN pg_namespace n ON n.oid = c.relnamespace
	LEFT JOIN pg_foreign_table f ON f.ftrelid = c.oid
	LEFT JOIN pg_foreign_server s ON s.oid = f.ftserver AND s.srvfdw IN (
		SELECT w.oid FROM pg_foreign_data_wrapper w JOIN pg_proc v ON v.oid = w.fdwvalidator
		WHERE v.proname = 'postgres_fdw_validator')
	CROSS JOIN LATERAL (
		SELECT jsonb_object_agg(option_name, option_value) FROM pg_options_to_table(f.ftoptions)) o(names)
	-- The topmost level that is hashed gives the bucket.  Keys whose operator
	-- classes are of one family, such as integer and bigint, hash alike.
	LEFT JOIN LATERAL (
		SELECT regexp_match(pg_get_expr(step.relpartbound, step.oid), 'modulus (\d+), remainder (\d+)') AS bound,
			   (SELECT string_agg(class.opcfamily || CASE WHEN NOT l.collisdeterministic THEN '/' || l.oid ELSE '' END,
								  ',' ORDER BY part.number)
				FROM unnest(k.partclass::oid[], k.partcollation::oid[]) WITH ORDINALITY part(class_id, collation_id, number)
				JOIN pg_opclass class ON class.oid = part.class_id
				LEFT JOIN pg_collation l ON l.oid = part.collation_id)
			   || ' ' || pg_get_partkeydef(k.partrelid) AS hashing
		FROM pg_partition_ancestors(c.oid) WITH ORDINALITY up(relid, height)
		JOIN pg_class step ON step.oid = up.relid
		JOIN pg_inherits i ON i.inhrelid = step.oid
		JOIN pg_partitioned_table k ON k.partrelid = i.inhparent AND k.partstrat = 'h'
		WHERE up.height <= tree.level
		ORDER BY up.height DESC LIMIT 1) h ON true
	WHERE tree.isleaf
$$;

COMMENT ON FUNCTION scheduler._foreign_partitions IS 'internal: where each leaf of a partitioned table lives, and its hash bucket';

CREATE FUNCTION scheduler._add_server_node(server text) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	id bigint := (SELECT min(n.node_id) FROM scheduler.nodes n WHERE n.server = _add_server_node.server);
	options jsonb;
BEGIN
	IF id IS NULL THEN
		UPDATE scheduler.nodes n SET server = n.name
		WHERE n.name = _add_server_node.server AND n.server IS NULL RETURNING n.node_id INTO id;
	END IF;
	IF id IS NOT NULL THEN
		RETURN id;
	END IF;
	IF EXISTS (SELECT FROM scheduler.nodes n WHERE n.name = _add_server_node.server) THEN
		RAISE duplicate_object USING
			MESSAGE = format('node "%s" already exists, with another server', server),
			HINT = format('Add a node for server "%s" under another name first.', server);
	END IF;

	SELECT jsonb_object_agg(o.option_name, o.option_value) INTO options
	FROM pg_foreign_server s, pg_options_to_table(s.srvoptions) o WHERE s.srvname = server;
	RETURN scheduler.add_node(server, host => coalesce(options ->> 'host', options ->> 'hostaddr'),
							  port => substring(options ->> 'port' FROM '^\d{1,5}$')::integer, server => server);
END
$$;

COMMENT ON FUNCTION scheduler._add_server_node IS 'internal: the node of a foreign server, added if there is none';

CREATE FUNCTION scheduler.import_partitioned_table(parent regclass, name text DEFAULT NULL)
RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
	relation scheduler.relations;
	leaf record;
	shard bigint;
	imported bigint[] := '{}';
BEGIN
	SELECT coalesce(import_partitioned_table.name, relname) INTO relation.name
	FROM pg_class WHERE oid = parent AND relkind = 'p';
	IF NOT FOUND THEN
		RAISE wrong_object_type USING MESSAGE = format('"%s" is not a partitioned table', parent);
	END IF;
	SELECT * INTO leaf FROM scheduler._foreign_partitions(parent) WHERE server IS NULL ORDER BY path LIMIT 1;
	IF FOUND THEN
		RAISE wrong_object_type USING
			MESSAGE = format('partition "%s" is not a foreign table of postgres_fdw', leaf.leaf);
	END IF;

	-- Buckets need one key, one modulus and one server each.  Tables whose keys
	-- hash alike and whose buckets lie alike then arrive at the same group.
	SELECT max(bucket_count),
		   'hash_' || left(md5(max(split_part(hashing, ' ', 1)) || ' ' || max(bucket_count)
			   || array_agg(ARRAY[bucket::text, server] ORDER BY bucket)::text), 12)
	INTO relation.bucket_count, relation.colocation_group
	FROM (SELECT DISTINCT hashing, bucket_count, bucket, server FROM scheduler._foreign_partitions(parent)) buckets
	HAVING count(DISTINCT (hashing, bucket_count)) = 1 AND count(DISTINCT bucket) = count(*);
	relation.distribution := CASE WHEN FOUND THEN 'hash' ELSE 'random' END;

	INSERT INTO scheduler.relations (name) VALUES (relation.name)
	ON CONFLICT (name) DO UPDATE SET external = false
	RETURNING relation_id INTO relation.relation_id;
	UPDATE scheduler.shards SET bucket = NULL, bucket_count = NULL WHERE relation_id = relation.relation_id;
	UPDATE scheduler.relations
	SET (distribution, bucket_count, colocation_group) = (relation.distribution, relation.bucket_count, relation.colocation_group)
	WHERE relation_id = relation.relation_id;

	-- A shard that has not moved keeps its id, its size and its other replicas.
	FOR leaf IN
		WITH leaves AS MATERIALIZED (
			SELECT path, CASE relation.distribution WHEN 'hash' THEN bucket END AS bucket,
				   scheduler._add_server_node(server) AS node_id
			FROM (SELECT * FROM scheduler._foreign_partitions(parent)
				  ORDER BY bucket, path COLLATE "C", server COLLATE "C") ordered)
		SELECT l.*, known.shard_id FROM leaves l
		LEFT JOIN (SELECT path, node_id, min(shard_id) AS shard_id
				   FROM scheduler.shards JOIN scheduler.replicas USING (relation_id, shard_id)
				   WHERE relation_id = relation.relation_id GROUP BY path, node_id) known USING (path, node_id)
		ORDER BY l.bucket, l.path COLLATE "C", l.node_id
	LOOP
		shard := leaf.shard_id;
		IF shard IS NULL OR shard = ANY (imported) THEN
			shard := scheduler.add_shard(relation.name, leaf.bucket, leaf.path);
			INSERT INTO scheduler.replicas VALUES (relation.relation_id, shard, leaf.node_id);
		ELSE
			UPDATE scheduler.shards SET bucket = leaf.bucket
			WHERE relation_id = relation.relation_id AND shard_id = shard;
		END IF;
		imported := imported || shard;
	END LOOP;
	DELETE FROM scheduler.shards WHERE relation_id = relation.relation_id AND shard_id <> ALL (imported);
	RETURN relation.relation_id;
END
$$;

COMMENT ON FUNCTION scheduler.import_partitioned_table IS 'records a table whose partitions are postgres_fdw foreign tables, and returns its relation''s id';
--
-- Operating a cluster: what other options, a failure or new nodes would change.
--

CREATE FUNCTION scheduler.compare(plan jsonb, before jsonb, after jsonb)
RETURNS TABLE (node_id bigint, node text, load_before double precision, load_after double precision,
			   bytes_gained bigint, bytes_lost bigint)
LANGUAGE sql STABLE STRICT PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp AS $$
	WITH changes AS (
		-- By shard or file, since only one side may have cut it into slices.
		SELECT s.node_id, sum(side.sign * s.bytes) AS bytes
		FROM (VALUES (-1, compare.before), (1, compare.after)) side(sign, options),
			 scheduler.splits(compare.plan, side.options) s
		GROUP BY s.node_id, s.fragment_id, s.scan_id, s.shard_id, s.bucket, s.path),
	moved AS (
		SELECT c.node_id,
			   sum(c.bytes) FILTER (WHERE c.bytes > 0) AS gained,
			   -sum(c.bytes) FILTER (WHERE c.bytes < 0) AS lost
		FROM changes c GROUP BY c.node_id)
	SELECT node_id, coalesce(b.node, a.node), coalesce(b.load, 0), coalesce(a.load, 0),
		   coalesce(moved.gained, 0)::bigint, coalesce(moved.lost, 0)::bigint
	FROM scheduler.node_loads(compare.plan, compare.before) b
	FULL JOIN scheduler.node_loads(compare.plan, compare.after) a USING (node_id)
	LEFT JOIN moved USING (node_id)
	ORDER BY node_id
$$;

COMMENT ON FUNCTION scheduler.compare IS 'each node''s load for a plan under two sets of options, and the bytes it gains and loses';

CREATE FUNCTION scheduler.failure_impact()
RETURNS TABLE (target text, kind text, lost_shards bigint, lost_bytes bigint, unreadable_shards bigint,
			   busiest_node text, busiest_load double precision)
AS 'MODULE_PATHNAME', 'scheduler_failure_impact' LANGUAGE c STABLE PARALLEL RESTRICTED;

COMMENT ON FUNCTION scheduler.failure_impact IS 'for each node and location, what its failure would lose, and the busiest survivor''s load';

CREATE FUNCTION scheduler.rebalance_plan(options jsonb DEFAULT '{}')
RETURNS TABLE (relation text, shard_id bigint, bytes bigint, from_node text, to_node text)
AS 'MODULE_PATHNAME', 'scheduler_rebalance_plan' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED;

COMMENT ON FUNCTION scheduler.rebalance_plan IS 'moves of replicas that even out storage, or empty draining nodes';
