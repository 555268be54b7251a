--
-- Shards and replicas from StarRocks' listings of tablets.
--

-- Finds one partition among many.  The name itself may be too long for a key.
CREATE INDEX shards_partition_idx ON scheduler.shards (pg_catalog.hashtext(partition_name), relation_id)
	WHERE partition_name IS NOT NULL;

CREATE FUNCTION scheduler._read_tablets(text text,
	OUT shard_ids bigint[], OUT bytes bigint[], OUT row_counts bigint[],
	OUT replica_shard_ids bigint[], OUT node_ids bigint[], OUT healthy boolean[], OUT lines bigint[],
	OUT last_line integer, OUT partition_ids bigint[], OUT all_cached boolean)
AS 'MODULE_PATHNAME', 'scheduler_read_tablets'
LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

COMMENT ON FUNCTION scheduler._read_tablets IS 'internal: a listing of tablets as arrays by shard and by replica, in order of id';

-- Finds or adds the relation, locks it against other imports, and returns its
-- row as it is to be.  The row is stored later, once the old shards are gone.
CREATE OR REPLACE FUNCTION scheduler._relation_for_import(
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

	keeps_others := partition_name IS NOT NULL AND target.distribution = 'hash' AND EXISTS (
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

-- Does a listing agree with the bucket count given for it?  Where it tells
-- partitions apart, some may have other counts, but not in a colocation group.
CREATE FUNCTION scheduler._fits_buckets(
	partition_ids bigint[], bucket_count integer, one_partition boolean, colocated boolean)
RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
	SELECT CASE WHEN colocated THEN bool_and(fits) ELSE bool_or(fits) END
	FROM (SELECT CASE WHEN id IS NULL AND NOT one_partition THEN count(*) % bucket_count = 0
					  ELSE count(*) = bucket_count END
		  FROM unnest(partition_ids) id GROUP BY id) part(fits)
$$;

COMMENT ON FUNCTION scheduler._fits_buckets IS 'internal: whether listed tablets, given by partition, fill a number of buckets';

-- Only rows that differ are written, so importing the same text changes nothing.
-- Nested loops are off because a cached plan takes every array to be short, and
-- sequential scans because it takes the tables to be as small as they were.
CREATE OR REPLACE FUNCTION scheduler.import_shards(
	relation text,
	text text,
	bucket_count integer DEFAULT NULL,
	partition_name text DEFAULT NULL,
	colocate_with text DEFAULT NULL)
RETURNS integer LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET enable_seqscan = off SET jit = off AS $$
#variable_conflict use_column
DECLARE
	listed record;
	unknown record;
	target scheduler.relations;
	total integer;
	lowest bigint;
	highest bigint;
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

	-- A partition's tablets are one run of ids, so this range keeps the others from being read.
	lowest := listed.shard_ids[1];
	highest := listed.shard_ids[total];

	SELECT * INTO unknown FROM (SELECT unnest(listed.node_ids) AS node_id, unnest(listed.lines) AS line) l
	WHERE node_id NOT IN (SELECT node_id FROM scheduler.nodes) ORDER BY line LIMIT 1;
	IF FOUND THEN
		RAISE undefined_object USING
			MESSAGE = format('backend %s at line %s is not in the catalog', unknown.node_id, unknown.line),
			HINT = 'Import the output of SHOW BACKENDS with import_nodes first.';
	END IF;

	IF part IS NOT NULL AND listed.partition_ids[1] <> ANY (listed.partition_ids) THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('the text lists several partitions, not just "%s"', part),
			HINT = 'Leave partition_name out, and they are named by their ids.';
	END IF;

	target := scheduler._relation_for_import(relation, buckets, part, colocate_with);
	-- Compute nodes store no tablets, so those listed on them are only cached.
	target.external := target.external OR listed.all_cached OR (
		SELECT bool_and(role = 'compute') IS TRUE FROM scheduler.nodes WHERE node_id IN (SELECT unnest(listed.node_ids)));
	IF target.colocation_group IS NOT NULL THEN
		buckets := coalesce(target.bucket_count, buckets);
	END IF;
	IF NOT scheduler._fits_buckets(listed.partition_ids, buckets, part IS NOT NULL,
								   target.colocation_group IS NOT NULL) THEN
		RAISE data_exception USING
			MESSAGE = format('the %s tablets up to line %s do not fit %s buckets',
							 total, listed.last_line, buckets),
			DETAIL = 'Each partition has one tablet in each bucket.',
			HINT = 'Check that the text is whole. Import partitions one at a time if their bucket counts differ.';
	END IF;

	IF part IS NULL THEN
		DELETE FROM scheduler.shards s WHERE relation_id = target.relation_id
		AND NOT EXISTS (SELECT FROM unnest(listed.shard_ids) id WHERE id = s.shard_id);
	ELSE
		DELETE FROM scheduler.shards s WHERE relation_id = target.relation_id
		AND hashtext(partition_name) = hashtext(part) AND partition_name = part
		AND NOT EXISTS (SELECT FROM unnest(listed.shard_ids) id WHERE id = s.shard_id);
	END IF;

	-- One statement, so that shards and relation are checked once both have changed.
	WITH ranked AS (
		SELECT *, row_number() OVER (PARTITION BY partition_id ORDER BY shard_id) - 1 AS rank,
			   CASE WHEN partition_id IS NULL OR buckets IS NULL THEN buckets
					ELSE count(*) OVER (PARTITION BY partition_id) END AS width
		FROM unnest(listed.shard_ids, listed.partition_ids, listed.bytes, listed.row_counts)
			 l (shard_id, partition_id, bytes, row_count)
	), stored AS (
		SELECT * FROM scheduler.shards WHERE relation_id = target.relation_id AND shard_id BETWEEN lowest AND highest
	), shard AS MATERIALIZED (
		SELECT s.shard_id IS NULL AS is_new, l.shard_id, coalesce(part, l.partition_id::text) AS partition_name,
			   l.rank % l.width AS bucket, nullif(l.width, target.bucket_count) AS bucket_count,
			   coalesce(l.bytes, s.bytes) AS bytes, coalesce(l.row_count, s.row_count) AS row_count
		FROM ranked l LEFT JOIN stored s USING (shard_id)
	), changed_relation AS (
		UPDATE scheduler.relations r
		SET (distribution, external, bucket_count, colocation_group) =
			(target.distribution, target.external, target.bucket_count, target.colocation_group)
		WHERE relation_id = target.relation_id AND r IS DISTINCT FROM target
	), changed AS (
		UPDATE scheduler.shards s
		SET (partition_name, bucket, bucket_count, bytes, row_count) =
			(l.partition_name, l.bucket, l.bucket_count, l.bytes, l.row_count)
		FROM shard l
		WHERE s.relation_id = target.relation_id AND s.shard_id BETWEEN lowest AND highest AND s.shard_id = l.shard_id
		  AND (s.partition_name, s.bucket, s.bucket_count, s.bytes, s.row_count) IS DISTINCT FROM
			  (l.partition_name, l.bucket, l.bucket_count, l.bytes, l.row_count)
	)
	INSERT INTO scheduler.shards (relation_id, shard_id, partition_name, bucket, bucket_count, bytes, row_count)
	SELECT target.relation_id, shard_id, partition_name, bucket, bucket_count, bytes, row_count
	FROM shard WHERE is_new;

	WITH difference AS MATERIALIZED (
		SELECT shard_id, node_id, p.healthy AS was, l.healthy
		FROM (SELECT unnest(listed.replica_shard_ids) AS shard_id, unnest(listed.node_ids) AS node_id,
					 unnest(listed.healthy) AS healthy) l
		FULL JOIN (SELECT * FROM scheduler.replicas
				   WHERE relation_id = target.relation_id AND shard_id BETWEEN lowest AND highest
					 AND shard_id IN (SELECT unnest(listed.shard_ids))) p USING (shard_id, node_id)
		WHERE p.healthy IS DISTINCT FROM l.healthy
	), gone AS (
		DELETE FROM scheduler.replicas p USING difference d
		WHERE d.healthy IS NULL AND p.shard_id BETWEEN lowest AND highest
		  AND (p.relation_id, p.shard_id, p.node_id) = (target.relation_id, d.shard_id, d.node_id)
	), changed AS (
		UPDATE scheduler.replicas p SET healthy = d.healthy FROM difference d
		WHERE d.healthy <> d.was AND p.shard_id BETWEEN lowest AND highest
		  AND (p.relation_id, p.shard_id, p.node_id) = (target.relation_id, d.shard_id, d.node_id)
	)
	INSERT INTO scheduler.replicas (relation_id, shard_id, node_id, healthy)
	SELECT target.relation_id, shard_id, node_id, healthy FROM difference WHERE was IS NULL;

	-- One shard stands for the other partitions: a mixture among them was reported when it arose.
	IF part IS NOT NULL AND target.distribution = 'hash' AND (buckets IS NULL OR (
		SELECT bucket IS NULL FROM scheduler.shards
		WHERE relation_id = target.relation_id AND partition_name IS DISTINCT FROM part ORDER BY shard_id LIMIT 1))
	THEN
		RAISE WARNING USING
			MESSAGE = format('only some partitions of relation "%s" have buckets', relation),
			HINT = 'Import each partition with its bucket_count, or the relation cannot be read by bucket.';
	END IF;
	RETURN total;
END
$$;

COMMENT ON FUNCTION scheduler.import_shards IS 'replaces a relation''s shards and replicas by those in a listing of tablets, and returns the number of shards';
