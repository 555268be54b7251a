--
-- Helpers that change the catalog by name.
--

CREATE OR REPLACE FUNCTION scheduler._node_id(name text) RETURNS bigint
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

CREATE OR REPLACE FUNCTION scheduler._relation(name text) RETURNS scheduler.relations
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

CREATE OR REPLACE FUNCTION scheduler.add_node(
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

CREATE OR REPLACE FUNCTION scheduler.set_node_state(name text, state text) RETURNS void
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

CREATE OR REPLACE FUNCTION scheduler.remove_node(name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	id bigint := scheduler._node_id(name);
	lost record;
BEGIN
	-- Two removals must not each count on the other's replica.
	LOCK scheduler.replicas IN SHARE ROW EXCLUSIVE MODE;

	SELECT r.name, r.source_table, p.shard_id INTO lost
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
			HINT = CASE WHEN lost.source_table IS NULL THEN 'Move the replica with move_replica first.'
						ELSE 'Set the node to draining and call rebalance first.' END;
	END IF;

	DELETE FROM scheduler.replicas WHERE node_id = id;
	DELETE FROM scheduler.nodes WHERE node_id = id;
END
$$;

COMMENT ON FUNCTION scheduler.remove_node IS 'removes a node and its replicas, unless one is a shard''s last';

-- Where statistics say that a relation is empty, a sort of its shards looks free.
CREATE OR REPLACE FUNCTION scheduler.add_shard(
	relation text,
	bucket integer DEFAULT NULL,
	path text DEFAULT NULL,
	nodes text[] DEFAULT '{}',
	bytes bigint DEFAULT NULL,
	row_count bigint DEFAULT NULL,
	partition_name text DEFAULT NULL,
	bucket_count integer DEFAULT NULL,
	shard_id bigint DEFAULT NULL)
RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_sort = off SET jit = off AS $$
DECLARE
	id bigint := (scheduler._relation(relation)).relation_id;
BEGIN
	IF shard_id IS NULL THEN
		-- Concurrent callers take turns, or they would draw the same id.
		PERFORM FROM scheduler.relations r WHERE r.relation_id = id FOR NO KEY UPDATE;
		shard_id := coalesce((SELECT s.shard_id + 1 FROM scheduler.shards s WHERE s.relation_id = id
							  ORDER BY s.shard_id DESC LIMIT 1), 0);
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

CREATE OR REPLACE FUNCTION scheduler.move_replica(relation text, shard_id bigint, from_node text, to_node text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	id bigint := (scheduler._relation(relation)).relation_id;
	from_id bigint := scheduler._node_id(from_node);
	to_id bigint := scheduler._node_id(to_node);
BEGIN
	IF (SELECT standby_of FROM scheduler.nodes WHERE node_id = to_id) IS NOT NULL THEN
		RAISE wrong_object_type USING
			MESSAGE = format('cannot move a replica to node "%s", which is a standby', to_node);
	END IF;
	IF EXISTS (SELECT FROM scheduler.replicas p
			   WHERE (p.relation_id, p.shard_id, p.node_id) = (id, move_replica.shard_id, to_id)) THEN
		RAISE unique_violation USING
			MESSAGE = format('node "%s" already has a replica of shard %s of relation "%s"',
							 to_node, shard_id, relation);
	END IF;

	UPDATE scheduler.replicas p SET node_id = to_id, healthy = true
	WHERE (p.relation_id, p.shard_id, p.node_id) = (id, move_replica.shard_id, from_id);
	IF NOT FOUND THEN
		RAISE undefined_object USING
			MESSAGE = format('node "%s" has no replica of shard %s of relation "%s"',
							 from_node, shard_id, relation);
	END IF;
END
$$;

COMMENT ON FUNCTION scheduler.move_replica IS 'records that a replica has moved to another node';
