--
-- Running a statement on every shard of a table.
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
