--
-- Plans from the engines' own text.
--

CREATE OR REPLACE FUNCTION scheduler.import_plan(text text) RETURNS jsonb
AS 'MODULE_PATHNAME', 'scheduler_import_plan'
LANGUAGE C STABLE STRICT PARALLEL SAFE;

COMMENT ON FUNCTION scheduler.import_plan IS 'turns the EXPLAIN of StarRocks, Trino or Presto into a plan';

CREATE OR REPLACE FUNCTION scheduler._has_relation(relation text, in_group boolean) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
	SELECT EXISTS (SELECT FROM scheduler.relations
				   WHERE name = relation AND (colocation_group IS NOT NULL OR NOT in_group))
$$;

COMMENT ON FUNCTION scheduler._has_relation IS 'internal: whether the catalog has a relation, perhaps in a colocation group';

CREATE OR REPLACE FUNCTION scheduler._shard_count(relation text) RETURNS bigint
LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
	SELECT (SELECT count(*) FROM scheduler.shards s WHERE s.relation_id = r.relation_id)
	FROM scheduler.relations r WHERE name = relation
$$;

COMMENT ON FUNCTION scheduler._shard_count IS 'internal: how many shards a relation has, or null if the catalog lacks it';

-- A scan reads the same buckets of each of its partitions.  So if the listed
-- shards touch as many partitions as it reads, those are the ones, and
-- likewise for buckets where all partitions are bucketed alike.
CREATE OR REPLACE FUNCTION scheduler._settle_scan(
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
