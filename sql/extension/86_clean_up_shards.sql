--
-- Dropping what operations left on nodes.
--

CREATE FUNCTION scheduler._await_old_readers(leaf regclass) RETURNS void
AS 'MODULE_PATHNAME', 'scheduler_await_old_readers' LANGUAGE c STRICT;
CREATE FUNCTION scheduler._flush_commits() RETURNS void
AS 'MODULE_PATHNAME', 'scheduler_flush_commits' LANGUAGE c;

COMMENT ON FUNCTION scheduler._await_old_readers IS 'internal: waits until nothing can read a foreign table from its former server';
COMMENT ON FUNCTION scheduler._flush_commits IS 'internal: makes asynchronous commits durable';

-- Two servers may lead to one database.  So a table counts as replaced only if
-- the foreign table's server shows another one, with another mark.
CREATE FUNCTION scheduler._is_replaced(path text, comment text, leaf regclass, deadline timestamptz) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	timeout text := current_setting('lock_timeout');
BEGIN
	IF coalesce(scheduler._on_node((scheduler._foreign_table(leaf)).server, format(
		$query$SELECT coalesce(obj_description(oid, 'pg_class'), '') FROM pg_class WHERE oid = to_regclass(%L)$query$, path)),
		comment) = comment THEN
		RETURN false;
	END IF;
	BEGIN
		PERFORM scheduler._limit_lock_waits(deadline);
		PERFORM scheduler._await_old_readers(leaf);
		PERFORM set_config('lock_timeout', timeout, true);
		RETURN true;
	EXCEPTION WHEN lock_not_available THEN
		RAISE NOTICE 'keeping the old copy of shard %, which a running transaction may still read', path;
		RETURN false;
	END;
END
$$;

CREATE FUNCTION scheduler._leftovers(server text, paths text[], deadline timestamptz) RETURNS text[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off AS $$
#variable_conflict use_variable
DECLARE
	commented json := scheduler._on_node(server, $query$
		SELECT json_object_agg(objoid::regclass, description) FROM pg_description
		WHERE classoid = 'pg_class'::regclass AND objsubid = 0 AND description LIKE 'Shard %'$query$);
	found record;
	leftovers text[] := '{}';
BEGIN
	FOR found IN
		SELECT t.key AS path, t.value AS comment, array_remove(array_agg(f.ftrelid), NULL) AS leaves
		FROM json_each_text(commented) t
		LEFT JOIN (SELECT ftrelid, w.* FROM pg_foreign_table, scheduler._foreign_table(ftrelid) w OFFSET 0) f ON f.path = t.key
		WHERE (paths IS NULL OR t.key = ANY (paths)) AND NOT EXISTS (
			SELECT FROM scheduler.shards s JOIN scheduler.replicas USING (relation_id, shard_id) JOIN scheduler.nodes n USING (node_id)
			WHERE s.path = t.key AND n.server = server)
		GROUP BY t.key, t.value HAVING bool_and(f.server IS DISTINCT FROM server) ORDER BY t.key COLLATE "C"
	LOOP
		CONTINUE WHEN NOT scheduler._is_marked(found.path, found.comment);
		CONTINUE WHEN EXISTS (SELECT FROM unnest(found.leaves) leaf
							  WHERE NOT scheduler._is_replaced(found.path, found.comment, leaf, deadline));
		leftovers := leftovers || found.path;
	END LOOP;

	-- Whatever made them leftovers must outlast a crash, as their end will.
	IF leftovers <> '{}' THEN
		PERFORM scheduler._flush_commits();
	END IF;
	RETURN leftovers;
END
$$;

-- Together if possible, since they may have foreign keys to each other.
CREATE FUNCTION scheduler._drop_on_node(server text, paths text[], lock_timeout text) RETURNS SETOF text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM scheduler._on_node_alone(server, format('SET LOCAL lock_timeout = %L; DROP TABLE %s',
													lock_timeout, array_to_string(paths, ', ')));
	RETURN QUERY SELECT unnest(paths);
EXCEPTION WHEN lock_not_available OR dependent_objects_still_exist OR insufficient_privilege OR out_of_memory THEN
	IF cardinality(paths) > 1 THEN
		RETURN QUERY SELECT scheduler._drop_on_node(server, ARRAY[path], '100ms') FROM unnest(paths) path;
	ELSE
		RAISE WARNING 'could not drop % on server "%": %', paths[1], server, SQLERRM;
	END IF;
END
$$;

COMMENT ON FUNCTION scheduler._is_replaced IS 'internal: whether a foreign table has done with a table of its path on another server';
COMMENT ON FUNCTION scheduler._leftovers IS 'internal: the tables on a server that we made and that nothing needs, among some paths or all';
COMMENT ON FUNCTION scheduler._drop_on_node IS 'internal: drops those of some tables on a server that can be dropped, and returns them';

CREATE FUNCTION scheduler.clean_up_shards() RETURNS TABLE (node text, path text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	server text;
	leftovers text[];
BEGIN
	PERFORM scheduler._check_transaction('clean_up_shards');
	PERFORM scheduler._check_administrator();
	IF pg_current_xact_id_if_assigned() IS NOT NULL THEN
		RAISE active_sql_transaction USING
			MESSAGE = 'cannot execute clean_up_shards() in a transaction that has written',
			DETAIL = 'A rollback could bring back a table whose shards were dropped.';
	END IF;
	PERFORM pg_advisory_xact_lock(scheduler._operations_lock());

	FOR node, server IN SELECT n.name, n.server FROM scheduler.nodes n
						WHERE n.state IN ('active', 'draining') AND n.standby_of IS NULL AND n.server IS NOT NULL
						ORDER BY n.node_id
	LOOP
		BEGIN
			leftovers := scheduler._leftovers(server, NULL, clock_timestamp() + '2 seconds');
			PERFORM scheduler._commit_nodes();
			RETURN QUERY SELECT node, scheduler._drop_on_node(server, leftovers, '2s') WHERE leftovers <> '{}';
		EXCEPTION WHEN OTHERS THEN
			RAISE WARNING USING ERRCODE = SQLSTATE, MESSAGE = format('could not clean up node "%s": %s', node, SQLERRM);
		END;
	END LOOP;
END
$$;

COMMENT ON FUNCTION scheduler.clean_up_shards IS 'drops the tables that finished or failed operations left on nodes, and returns them';
