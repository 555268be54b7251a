--
-- Turning to a standby when its primary is lost.
--

CREATE FUNCTION scheduler.promote_node(name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
	id bigint := scheduler._node_id(name);
	promoted scheduler.nodes;
	former scheduler.nodes;
	leaves regclass[];
BEGIN
	PERFORM scheduler._check_transaction('promote_node');
	PERFORM scheduler._check_administrator();
	PERFORM pg_advisory_xact_lock(scheduler._operations_lock());
	SELECT * INTO STRICT promoted FROM scheduler.nodes WHERE node_id = id;
	WITH RECURSIVE chain AS (
		SELECT * FROM scheduler.nodes WHERE node_id = promoted.standby_of
		UNION
		SELECT n.* FROM chain JOIN scheduler.nodes n ON n.node_id = chain.standby_of)
	SELECT * INTO former FROM chain WHERE standby_of IS NULL;
	IF NOT FOUND OR promoted.server IS NULL THEN
		RAISE object_not_in_prerequisite_state USING MESSAGE = format('node "%s" is not a standby with a server', name);
	ELSIF scheduler._on_node_alone(promoted.server, 'SELECT pg_catalog.pg_is_in_recovery()')::boolean THEN
		RAISE object_not_in_prerequisite_state USING
			MESSAGE = format('node "%s" is still in recovery', name),
			HINT = 'Stop its primary, and promote it with pg_ctl promote or pg_promote().';
	END IF;

	leaves := ARRAY(SELECT ftrelid FROM pg_foreign_table JOIN pg_foreign_server s ON s.oid = ftserver WHERE srvname = former.server);
	PERFORM scheduler._lock_tables(leaves, 'ExclusiveLock');
	PERFORM scheduler._switch_server(leaf, promoted.server) FROM unnest(leaves) leaf;

	WITH held AS (DELETE FROM scheduler.replicas WHERE node_id = former.node_id RETURNING *)
	INSERT INTO scheduler.replicas (relation_id, shard_id, node_id, healthy) SELECT relation_id, shard_id, id, healthy FROM held
	ON CONFLICT DO NOTHING;
	UPDATE scheduler.nodes SET standby_of = NULL, lag = NULL, state = CASE state WHEN 'down' THEN 'active' ELSE state END
	WHERE node_id = id;
	UPDATE scheduler.nodes SET standby_of = id WHERE standby_of = former.node_id;

	-- check_nodes would bring back a node that is only down.
	UPDATE scheduler.nodes SET state = 'blacklisted' WHERE node_id = former.node_id;
	PERFORM scheduler._rename_group(colocation_group) FROM scheduler.relations GROUP BY colocation_group;
END
$$;

COMMENT ON FUNCTION scheduler.promote_node IS 'gives a promoted standby its primary''s shards and foreign tables';
