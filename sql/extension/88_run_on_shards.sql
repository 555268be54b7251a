--
-- Keeping a table and its shards in step.
--

CREATE FUNCTION scheduler._split_statement(statement text) RETURNS TABLE (before text, placeholder text)
AS 'MODULE_PATHNAME', 'scheduler_split_statement' LANGUAGE c IMMUTABLE STRICT;
CREATE FUNCTION scheduler._claim_table(parent regclass) RETURNS void
AS 'MODULE_PATHNAME', 'scheduler_claim_table' LANGUAGE c STRICT;
CREATE FUNCTION scheduler._in_transaction_block() RETURNS boolean
AS 'MODULE_PATHNAME', 'scheduler_in_transaction_block' LANGUAGE c;

COMMENT ON FUNCTION scheduler._split_statement IS 'internal: a statement''s placeholders, each with the text before it, and then the rest';
COMMENT ON FUNCTION scheduler._claim_table IS 'internal: keeps the rest of this transaction from using a table through postgres_fdw';
COMMENT ON FUNCTION scheduler._in_transaction_block IS 'internal: whether the caller has said BEGIN';

-- {orders} is a shard, and {orders:by_day} a name with that shard's suffix.
CREATE FUNCTION scheduler._read_placeholder(placeholder text, OUT relation scheduler.relations, OUT object_name text)
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	halves text[] := regexp_match(placeholder, '^([^:]*[^:\s])\s*:(.+)$');
BEGIN
	IF halves IS NULL OR EXISTS (SELECT FROM scheduler.relations WHERE name = placeholder) THEN
		relation := scheduler._relation(placeholder);
	ELSE
		relation := scheduler._relation(halves[1]);
		object_name := array_to_string(parse_ident(halves[2]), '.');
	END IF;
	IF relation.source_table IS NULL THEN
		RAISE wrong_object_type USING
			MESSAGE = format('relation "%s" is not a sharded table', relation.name),
			HINT = 'Shard a table with shard_table, or record it with import_partitioned_table.';
	END IF;
END
$$;

-- A statement's locks on the nodes could deadlock with another transaction's,
-- and no server would notice.  So those that it would block are kept out here.
CREATE FUNCTION scheduler._lock_for(statement text, tables regclass[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	trees regclass[];
BEGIN
	PERFORM scheduler._lock_table(source, 'ShareUpdateExclusiveLock') FROM unnest(tables) source;
	PERFORM scheduler._claim_table(source) FROM unnest(tables) source;
	trees := ARRAY(SELECT relid FROM unnest(tables) source, pg_partition_tree(source));
	IF statement !~* '^\s*(select|analy[sz]e|vacuum|grant|revoke)\M[^;]*;?\s*$|\mconcurrently\M' THEN
		PERFORM scheduler._lock_tables(trees, CASE WHEN statement ~* '\m(alter|drop|truncate|cluster|reindex|lock)\M'
												   THEN 'AccessExclusiveLock' ELSE 'ExclusiveLock' END);
	END IF;
END
$$;

CREATE TYPE scheduler._shard_statement AS (bucket integer, server text, path text, statement text);

-- One for each shard of the first table, with the same bucket of the others.
CREATE FUNCTION scheduler._shard_statements(statement text, tables regclass[]) RETURNS scheduler._shard_statement[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF (SELECT count(DISTINCT ARRAY(SELECT (bucket, bucket_count, server)::text FROM unnest(scheduler._shards_of(source)))) > 1
			   OR count(DISTINCT coalesce((scheduler._sharded_relation(source)).colocation_group, source::text)) > 1
		FROM unnest(tables) source) THEN
		RAISE invalid_parameter_value USING MESSAGE = format('tables %s are not colocated', array_to_string(tables, ', '));
	END IF;
	RETURN ARRAY(
		WITH pieces AS MATERIALIZED (
			SELECT p.before, p.ordinality, (r.relation).source_table AS source, r.object_name
			FROM scheduler._split_statement(statement) WITH ORDINALITY p, scheduler._read_placeholder(p.placeholder) r),
		shards AS MATERIALIZED (
			SELECT source, s.* FROM unnest(tables) source, unnest(scheduler._shards_of(source)) WITH ORDINALITY s)
		SELECT (first.bucket, first.server, first.path,
				string_agg(concat(p.before, coalesce(quote_ident(scheduler._suffixed(p.object_name,
					coalesce(scheduler._suffix(s.path), '_' || left(md5(s.path), 8)))), s.path)), '' ORDER BY p.ordinality)
			   )::scheduler._shard_statement
		FROM shards first CROSS JOIN pieces p
		LEFT JOIN shards s ON s.source = p.source AND s.ordinality = first.ordinality
		WHERE first.source = (SELECT source FROM pieces WHERE ordinality = 1)
		GROUP BY first.ordinality, first.bucket, first.server, first.path ORDER BY first.ordinality);
END
$$;

CREATE FUNCTION scheduler._node_name(server text) RETURNS text LANGUAGE sql STABLE
RETURN coalesce((SELECT n.name FROM scheduler.nodes n WHERE n.server = _node_name.server ORDER BY n.node_id LIMIT 1), server);

COMMENT ON FUNCTION scheduler._read_placeholder IS 'internal: the relation of a placeholder, and the name after its colon';
COMMENT ON FUNCTION scheduler._lock_for IS 'internal: locks sharded tables as a statement will lock their shards';
COMMENT ON TYPE scheduler._shard_statement IS 'internal: a statement for one shard';
COMMENT ON FUNCTION scheduler._shard_statements IS 'internal: fills in a statement''s placeholders for each shard';
COMMENT ON FUNCTION scheduler._node_name IS 'internal: the node of a server';

CREATE FUNCTION scheduler.run_on_shards(statement text)
RETURNS TABLE (bucket integer, node text, path text, result text, error text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
	tables regclass[] := ARRAY(
		SELECT DISTINCT (r.relation).source_table
		FROM scheduler._split_statement(statement) p, scheduler._read_placeholder(p.placeholder) r
		WHERE p.placeholder IS NOT NULL ORDER BY 1);
	statements scheduler._shard_statement[];
	one scheduler._shard_statement;
BEGIN
	IF tables = '{}' THEN
		RAISE invalid_parameter_value USING
			MESSAGE = 'statement names no sharded table', HINT = 'Write its name in braces, as in {orders}.';
	END IF;
	PERFORM scheduler._begin_operation('run_on_shards');
	PERFORM scheduler._lock_for(statement, tables);
	statements := scheduler._shard_statements(statement, tables);

	BEGIN
		RETURN QUERY
		SELECT s.bucket, scheduler._node_name(s.server), s.path, a.answer, NULL
		FROM scheduler._on_nodes_with_caller(ARRAY(SELECT s.server FROM unnest(statements) s),
											 ARRAY(SELECT s.statement FROM unnest(statements) s)) WITH ORDINALITY a
		JOIN unnest(statements) WITH ORDINALITY s USING (ordinality) ORDER BY ordinality;
		RETURN;
	EXCEPTION WHEN active_sql_transaction THEN
		IF scheduler._in_transaction_block() THEN
			RAISE;
		END IF;
	END;

	-- The statement cannot run in a transaction, so each shard is on its own.
	FOREACH one IN ARRAY statements LOOP
		SELECT one.bucket, scheduler._node_name(one.server), one.path, NULL, NULL INTO bucket, node, path, result, error;
		BEGIN
			result := scheduler._on_node_alone(one.server, one.statement);
		EXCEPTION WHEN OTHERS THEN
			error := SQLERRM;
			RAISE WARNING USING ERRCODE = SQLSTATE, MESSAGE = format('statement failed on shard %s: %s', path, error);
		END;
		RETURN NEXT;
	END LOOP;
END
$$;

COMMENT ON FUNCTION scheduler.run_on_shards IS 'runs a statement on every shard of its {tables}, and returns a row for each';

--
-- Commands on the coordinator's table alone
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
