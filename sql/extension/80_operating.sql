--
-- Operating a cluster: what other options, a failure or new nodes would change.
--

CREATE OR REPLACE FUNCTION scheduler.compare(plan jsonb, before jsonb, after jsonb)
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

CREATE OR REPLACE FUNCTION scheduler.failure_impact()
RETURNS TABLE (target text, kind text, lost_shards bigint, lost_bytes bigint, unreadable_shards bigint,
			   busiest_node text, busiest_load double precision, unwritable_shards bigint)
AS 'MODULE_PATHNAME', 'scheduler_failure_impact' LANGUAGE c STABLE PARALLEL RESTRICTED;

COMMENT ON FUNCTION scheduler.failure_impact IS 'for each node and location, what its failure would lose, and the busiest survivor''s load';

CREATE OR REPLACE FUNCTION scheduler.rebalance_plan(options jsonb DEFAULT '{}')
RETURNS TABLE (relation text, shard_id bigint, bytes bigint, from_node text, to_node text)
AS 'MODULE_PATHNAME', 'scheduler_rebalance_plan' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED;

COMMENT ON FUNCTION scheduler.rebalance_plan IS 'moves of replicas that even out storage, or empty draining nodes';
