--
-- Readable views of the catalog.  They run with the caller's rights, so that
-- they show no more than the tables would.
--

-- A function, since a view would need a grant that existing roles lack.  A
-- parsed body needs no search_path, and so can be inlined.
CREATE FUNCTION scheduler._copies()
RETURNS TABLE (relation_id bigint, shard_id bigint, node_id bigint, healthy boolean)
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
	SELECT p.relation_id, p.shard_id, p.node_id, p.healthy FROM scheduler.replicas p
	UNION ALL
	SELECT p.relation_id, p.shard_id, s.standby, p.healthy
	FROM (WITH RECURSIVE chain (standby, top) AS (
			  SELECT n.node_id, top.node_id FROM scheduler.nodes n
			  JOIN scheduler.nodes top ON top.node_id = n.standby_of AND top.standby_of IS NULL
			  UNION ALL
			  SELECT n.node_id, c.top FROM chain c JOIN scheduler.nodes n ON n.standby_of = c.standby)
		  SELECT * FROM chain) s
	JOIN scheduler.replicas p ON p.node_id = s.top
	WHERE NOT EXISTS (SELECT FROM scheduler.replicas own
					  WHERE (own.relation_id, own.shard_id, own.node_id) = (p.relation_id, p.shard_id, s.standby));
END;

COMMENT ON FUNCTION scheduler._copies IS 'internal: the replicas, and those that standbys hold through their primaries';

CREATE OR REPLACE VIEW scheduler.shard_placements WITH (security_invoker) AS
SELECT r.name AS relation, s.shard_id, s.partition_name, s.bucket, s.bytes, s.row_count, s.path,
	   n.node_id, n.name AS node, n.host, n.port, n.location, n.state, p.healthy
FROM scheduler._copies() p
JOIN scheduler.shards s USING (relation_id, shard_id)
JOIN scheduler.relations r USING (relation_id)
JOIN scheduler.nodes n USING (node_id);

COMMENT ON VIEW scheduler.shard_placements IS 'one row per replica, with names';

CREATE OR REPLACE VIEW scheduler.node_summary WITH (security_invoker) AS
SELECT n.node_id, n.name AS node, n.host, n.port, n.role, n.state, n.location, n.capacity,
	   coalesce(held.relation_count, 0) AS relation_count,
	   coalesce(held.replica_count, 0) AS replica_count,
	   coalesce(held.unhealthy_count, 0) AS unhealthy_count,
	   coalesce(held.bytes, 0) AS bytes
FROM scheduler.nodes n
LEFT JOIN (SELECT node_id, count(DISTINCT relation_id) AS relation_count, count(*) AS replica_count,
				  count(*) FILTER (WHERE NOT p.healthy) AS unhealthy_count, sum(s.bytes) AS bytes
		   FROM scheduler._copies() p JOIN scheduler.shards s USING (relation_id, shard_id)
		   GROUP BY node_id) held USING (node_id);

COMMENT ON VIEW scheduler.node_summary IS 'one row per node, with what it stores';

CREATE OR REPLACE VIEW scheduler.problems (problem, relation, shard_id, bucket, node, detail)
WITH (security_invoker) AS
WITH stored AS NOT MATERIALIZED (
	SELECT r.relation_id, r.name AS relation, r.distribution, r.colocation_group, s.shard_id, s.bucket, s.path,
		   coalesce(s.bucket_count, r.bucket_count) AS bucket_count
	FROM scheduler.relations r JOIN scheduler.shards s USING (relation_id)
	WHERE NOT r.external),
copies AS NOT MATERIALIZED (
	SELECT p.relation_id, p.shard_id, p.healthy, n.name AS node, n.state, n.location,
		   split_part(n.location, '/', 1) AS zone,
		   p.healthy AND n.state = 'active' AS usable,
		   p.healthy AND n.state <> 'down' AS intact
	FROM scheduler._copies() p JOIN scheduler.nodes n USING (node_id)),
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
-- Shards that a bucketed fragment may have to read on one node.  Outside a
-- colocation group, engines lay out each partition's tablets on their own, and
-- never read two partitions by bucket.  Tablets are the shards without a path.
bucketed AS NOT MATERIALIZED (
	SELECT s.*, CASE WHEN colocation_group IS NULL THEN relation_id END AS alone
	FROM stored s WHERE bucket IS NOT NULL AND (colocation_group IS NOT NULL OR path IS NOT NULL))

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
WHERE r.colocation_group IS NOT NULL OR s.path IS NOT NULL
GROUP BY r.colocation_group, CASE WHEN r.colocation_group IS NULL THEN r.relation_id END
HAVING min(coalesce(s.bucket_count, r.bucket_count)) < max(coalesce(s.bucket_count, r.bucket_count))

UNION ALL
SELECT 'hand-made copy', r.name, s.shard_id, s.bucket, n.name,
	   format('Writes to table %s do not reach this copy.', r.source_table)
FROM scheduler.relations r
JOIN scheduler.shards s USING (relation_id)
JOIN scheduler.replicas p USING (relation_id, shard_id)
JOIN scheduler.nodes n USING (node_id)
WHERE r.source_table IS NOT NULL AND n.standby_of IS NULL AND NOT EXISTS (
	SELECT FROM (SELECT o.relation_id, l.path, l.server
				 FROM scheduler.relations o, scheduler._leaves(o.source_table) l
				 WHERE o.source_table IS NOT NULL OFFSET 0) written
	WHERE (written.relation_id, written.path, written.server) = (r.relation_id, s.path, n.server))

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
