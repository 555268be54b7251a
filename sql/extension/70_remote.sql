--
-- PostgreSQL servers as nodes.  What guards these functions is USAGE on each
-- foreign server and the caller's user mapping.
--

CREATE OR REPLACE FUNCTION scheduler._ask_nodes(nodes text[], servers text[], query text, params text[], options jsonb)
RETURNS TABLE (node text, answer text, latency interval, error text, login_refused boolean)
AS 'MODULE_PATHNAME', 'scheduler_ask_nodes' LANGUAGE c VOLATILE;

COMMENT ON FUNCTION scheduler._ask_nodes IS 'internal: runs a one-value query on many nodes at once';

CREATE OR REPLACE FUNCTION scheduler.refresh_sizes(relation text, options jsonb DEFAULT '{}')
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
