--
-- Commands on a sharded table that do not reach its shards or its relation.
--

CREATE FUNCTION scheduler._left_behind(command pg_ddl_command, parent regclass) RETURNS text
AS 'MODULE_PATHNAME', 'scheduler_left_behind' LANGUAGE c STRICT;

CREATE FUNCTION scheduler._watch_altered_tables() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	altered record;
	leaf record;
BEGIN
	FOR altered IN
		SELECT r.relation_id, r.name, r.source_table, c.object_type,
			   scheduler._left_behind(c.command, r.source_table) AS behind
		FROM pg_event_trigger_ddl_commands() c
		JOIN scheduler.relations r
		  ON r.source_table = coalesce((SELECT indrelid FROM pg_index WHERE indexrelid = c.objid), c.objid)
		WHERE c.classid = 'pg_class'::regclass
	LOOP
		IF altered.object_type = 'table column' THEN
			UPDATE scheduler.relations SET hash_key = b.hash_key
			FROM scheduler._bucketing(ARRAY(SELECT scheduler._leaves(altered.source_table))) b
			WHERE relation_id = altered.relation_id AND relations.hash_key <> b.hash_key COLLATE "default";
		END IF;
		-- Only the owner of its partitions can move a table's buckets.
		FOR leaf IN SELECT l.oid::regclass AS name, p.relowner::regrole AS owner
					FROM pg_class p JOIN pg_inherits i ON i.inhparent = p.oid JOIN pg_class l ON l.oid = i.inhrelid
					WHERE p.oid = altered.source_table AND l.relkind = 'f' AND l.relowner <> p.relowner
					  AND scheduler._made_by_shard_table(altered.relation_id)
		LOOP
			EXECUTE format('ALTER FOREIGN TABLE %s OWNER TO %s', leaf.name, leaf.owner);
		END LOOP;

		-- Or else {orders} would go on meaning a table that was once called so.
		IF altered.behind = 'name' AND scheduler._made_by_shard_table(altered.relation_id) THEN
			UPDATE scheduler.relations SET name = scheduler._free_relation_name(source_table) WHERE relation_id = altered.relation_id;
		ELSIF altered.behind = 'shards' THEN
			RAISE WARNING USING
				MESSAGE = format('%s does not reach the shards of table "%s"', TG_TAG, altered.source_table),
				HINT = format('Use run_on_shards with {%s}. check_shards lists what differs.', altered.name);
		ELSIF altered.behind = 'catalog' THEN
			RAISE WARNING USING
				MESSAGE = format('relation "%s" no longer has the partitions of table "%s"', altered.name, altered.source_table),
				HINT = 'Call import_partitioned_table again.';
		END IF;
	END LOOP;
END
$$;

CREATE FUNCTION scheduler._watch_dropped_tables() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	dropped record;
BEGIN
	FOR dropped IN SELECT r.relation_id, d.object_identity FROM pg_event_trigger_dropped_objects() d
				   JOIN scheduler.relations r ON r.source_table = d.objid
				   WHERE d.classid = 'pg_class'::regclass AND d.objsubid = 0
	LOOP
		CONTINUE WHEN NOT scheduler._made_by_shard_table(dropped.relation_id);
		DELETE FROM scheduler.relations WHERE relation_id = dropped.relation_id;
		RAISE NOTICE 'the shards of table "%" stay on the nodes until clean_up_shards() is called', dropped.object_identity;
	END LOOP;

	-- A partition is no longer known as one, but it has its shard's name.
	IF EXISTS (SELECT FROM pg_event_trigger_dropped_objects() WHERE object_type = 'foreign table') THEN
		FOR dropped IN SELECT r.source_table, count(*) AS shards FROM pg_event_trigger_dropped_objects() d
					   JOIN scheduler.shards s ON s.path = d.object_identity COLLATE "default"
					   JOIN scheduler.relations r USING (relation_id) JOIN pg_class c ON c.oid = r.source_table
					   WHERE d.object_type = 'foreign table' GROUP BY 1
		LOOP
			RAISE WARNING USING
				MESSAGE = format('table "%s" no longer has the rows of %s of its shards', dropped.source_table, dropped.shards),
				HINT = 'They are still on their nodes. check_shards lists them.';
		END LOOP;
	END IF;
END
$$;

REVOKE ALL ON FUNCTION scheduler._watch_altered_tables, scheduler._watch_dropped_tables FROM PUBLIC;

CREATE EVENT TRIGGER scheduler_altered_tables ON ddl_command_end WHEN TAG IN ('ALTER TABLE', 'CREATE INDEX')
	EXECUTE FUNCTION scheduler._watch_altered_tables();

-- By its name, it fires before scheduler_forget_tables clears source_table.
CREATE EVENT TRIGGER scheduler_dropped_tables ON sql_drop EXECUTE FUNCTION scheduler._watch_dropped_tables();
ALTER EVENT TRIGGER scheduler_dropped_tables ENABLE ALWAYS;

COMMENT ON FUNCTION scheduler._left_behind IS 'internal: what a command on a sharded table leaves out of step: shards, catalog, name or null';
COMMENT ON FUNCTION scheduler._watch_altered_tables IS 'internal: warns of such commands, and follows a new name, owner or key';
COMMENT ON FUNCTION scheduler._watch_dropped_tables IS 'internal: deletes the relation of a dropped table that shard_table made, and warns of dropped partitions';
COMMENT ON EVENT TRIGGER scheduler_altered_tables IS 'warns when a command does not reach a table''s shards';
COMMENT ON EVENT TRIGGER scheduler_dropped_tables IS 'deletes the relation of a dropped table that shard_table made';
