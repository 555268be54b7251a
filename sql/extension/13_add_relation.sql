--
-- Laying out a new relation.
--
-- This usually follows a load that has not been analyzed.  The planner then
-- expects one row where there are thousands, so nested loops are turned off.
--

CREATE OR REPLACE FUNCTION scheduler._spread_replicas(zones integer[], racks integer[], shards integer, replicas integer)
RETURNS TABLE (shard integer, node integer)
AS 'MODULE_PATHNAME', 'scheduler_spread_replicas' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

COMMENT ON FUNCTION scheduler._spread_replicas IS 'internal: deals replicas to nodes, given each node''s zone and rack number';

CREATE OR REPLACE FUNCTION scheduler._even_layout(relation scheduler.relations, buckets integer, replicas integer)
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
		  WHERE n.state = 'active' AND n.standby_of IS NULL
			AND (n.role = 'storage' OR n.role = 'compute' AND relation.external)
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

CREATE OR REPLACE FUNCTION scheduler._copied_layout(model scheduler.relations, replicas integer)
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

CREATE OR REPLACE FUNCTION scheduler._colocation_group(relation text) RETURNS text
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

CREATE OR REPLACE FUNCTION scheduler.add_relation(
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
