--
-- The steps that operations on shards are made of.
--
-- An operation blocks writers, builds tables on nodes, and commits there.  Only
-- then does the caller's transaction commit the switch to them.  So a failure
-- leaves at most tables that nothing points to, for clean_up_shards.
--

CREATE FUNCTION scheduler._on_nodes(servers text[], statements text[]) RETURNS TABLE (answer text)
AS 'MODULE_PATHNAME', 'scheduler_on_nodes' LANGUAGE c STRICT;
CREATE FUNCTION scheduler._on_nodes_with_caller(servers text[], statements text[]) RETURNS TABLE (answer text)
AS 'MODULE_PATHNAME', 'scheduler_on_nodes_with_caller' LANGUAGE c STRICT;
CREATE FUNCTION scheduler._on_node_alone(server text, statement text) RETURNS text
AS 'MODULE_PATHNAME', 'scheduler_on_node_alone' LANGUAGE c STRICT;
CREATE FUNCTION scheduler._commit_nodes() RETURNS void
AS 'MODULE_PATHNAME', 'scheduler_commit_nodes' LANGUAGE c;

CREATE FUNCTION scheduler._check_administrator() RETURNS void
AS 'MODULE_PATHNAME', 'scheduler_check_administrator' LANGUAGE c;

CREATE FUNCTION scheduler._on_node(server text, statement text) RETURNS text LANGUAGE sql STRICT
RETURN (SELECT answer FROM scheduler._on_nodes(ARRAY[server], ARRAY[statement]));

COMMENT ON FUNCTION scheduler._on_nodes IS 'internal: runs each statement on its server, in a transaction that _commit_nodes ends';
COMMENT ON FUNCTION scheduler._on_node IS 'internal: _on_nodes for one statement';
COMMENT ON FUNCTION scheduler._on_nodes_with_caller IS 'internal: runs each statement on its server, in a transaction that ends with the caller''s';
COMMENT ON FUNCTION scheduler._on_node_alone IS 'internal: runs a statement on a server, outside any transaction';
COMMENT ON FUNCTION scheduler._commit_nodes IS 'internal: commits what _on_nodes has done';
COMMENT ON FUNCTION scheduler._check_administrator IS 'internal: refuses a role that may not change the catalog';

--
-- Locks
--

CREATE FUNCTION scheduler._lock_table(relation regclass, mode text) RETURNS void
AS 'MODULE_PATHNAME', 'scheduler_lock_table' LANGUAGE c STRICT;
CREATE FUNCTION scheduler._check_not_written(parent regclass) RETURNS void
AS 'MODULE_PATHNAME', 'scheduler_check_not_written' LANGUAGE c STRICT;

CREATE FUNCTION scheduler._limit_lock_waits(deadline timestamptz) RETURNS text LANGUAGE sql STRICT
RETURN pg_catalog.set_config('lock_timeout', greatest(1, ceil(extract(epoch FROM deadline - clock_timestamp()) * 1000))::text, true);

-- A transaction may hold one of the tables and want another.  Giving up all of
-- them before deadlock_timeout lets it go on, where it might have been the
-- victim.  Each attempt is more patient, or long transactions could starve us.
CREATE FUNCTION scheduler._lock_tables(relations regclass[], mode text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	timeout text := current_setting('lock_timeout');
	deadline timestamptz := clock_timestamp() + nullif(timeout::interval, '0');
	patience interval := current_setting('deadlock_timeout')::interval / 4;
	relation regclass;
	give_up timestamptz;
BEGIN
	LOOP
		give_up := least(clock_timestamp() + patience, deadline);
		BEGIN
			FOR relation IN SELECT DISTINCT unnest(relations) ORDER BY 1 LOOP
				PERFORM scheduler._limit_lock_waits(give_up);
				PERFORM scheduler._lock_table(relation, mode);
			END LOOP;
			PERFORM set_config('lock_timeout', timeout, true);
			RETURN;
		EXCEPTION WHEN lock_not_available THEN
			IF give_up = deadline THEN
				RAISE;
			END IF;
			patience := patience * 1.1;
		END;
	END LOOP;
END
$$;

-- What a transaction reads after it has waited for a lock must be current.
CREATE FUNCTION scheduler._check_transaction(operation text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF current_setting('transaction_read_only')::boolean THEN
		RAISE read_only_sql_transaction USING
			MESSAGE = format('cannot execute %s() in a read-only transaction', operation);
	ELSIF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
		RAISE feature_not_supported USING
			MESSAGE = format('cannot execute %s() under %s', operation, upper(current_setting('transaction_isolation'))),
			HINT = 'Use READ COMMITTED.';
	END IF;
END
$$;

-- A copy that awaits its switch looks like a leftover.  So operations share a
-- lock that clean_up_shards takes alone.
CREATE FUNCTION scheduler._operations_lock() RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN pg_catalog.hashtextextended('scheduler: operations on shards', 0);

CREATE FUNCTION scheduler._begin_operation(operation text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
	SELECT scheduler._check_transaction(operation), scheduler._check_administrator();
	SELECT pg_catalog.pg_advisory_xact_lock_shared(scheduler._operations_lock());
END;

COMMENT ON FUNCTION scheduler._lock_table IS 'internal: locks a table of the caller''s, without its partitions';
COMMENT ON FUNCTION scheduler._check_not_written IS 'internal: refuses a sharded table that has uncommitted rows of this transaction';
COMMENT ON FUNCTION scheduler._limit_lock_waits IS 'internal: sets lock_timeout to end at a deadline, if there is one';
COMMENT ON FUNCTION scheduler._lock_tables IS 'internal: locks tables of the caller''s without causing a deadlock';
COMMENT ON FUNCTION scheduler._check_transaction IS 'internal: refuses a transaction in which shards cannot be changed safely';
COMMENT ON FUNCTION scheduler._operations_lock IS 'internal: the key of the advisory lock that holds off clean_up_shards';
COMMENT ON FUNCTION scheduler._begin_operation IS 'internal: checks the transaction, and holds off clean_up_shards';

--
-- Marks.  Each table that we make on a node has a comment with its path and the
-- mark of the operation.  A mark names the database, in case the operation
-- fails; and it is recorded, in case the database is dumped or upgraded.
--

CREATE TABLE scheduler._marks (mark text PRIMARY KEY);

SELECT pg_catalog.pg_extension_config_dump('scheduler._marks', '');

CREATE FUNCTION scheduler._database_id() RETURNS text
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
	SELECT system_identifier || '-' || oid FROM pg_control_system(), pg_database WHERE datname = current_database()
$$;

-- It starts with eight random hex digits, which also go into the names of shards.
CREATE FUNCTION scheduler._new_mark() RETURNS text
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
	INSERT INTO scheduler._marks VALUES (gen_random_uuid() || '/' || scheduler._database_id()) RETURNING mark
$$;

CREATE FUNCTION scheduler._marking(path text, mark text) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT format('COMMENT ON TABLE %s IS %L', path, format('Shard %s, made by scheduler as %s', path, mark))
$$;

CREATE FUNCTION scheduler._is_marked(path text, comment text) RETURNS boolean
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
	SELECT coalesce(comment = format('Shard %s, made by scheduler as %s', path, found)
					AND (split_part(found, '/', 2) = scheduler._database_id()
						 OR EXISTS (SELECT FROM scheduler._marks WHERE mark = found)), false)
	FROM substring(comment FROM '\S+$') found
$$;

COMMENT ON TABLE scheduler._marks IS 'internal: a mark for each operation that made shards';
COMMENT ON FUNCTION scheduler._database_id IS 'internal: tells this database from all but its physical copies';
COMMENT ON FUNCTION scheduler._new_mark IS 'internal: draws and records a mark';
COMMENT ON FUNCTION scheduler._marking IS 'internal: the statement that marks a table on a node as ours';
COMMENT ON FUNCTION scheduler._is_marked IS 'internal: whether its comment shows that we made a table on a node';

--
-- Names.  A shard of orders is called like orders_3fa9c2d1_0, and its indexes
-- have the same suffix.
--

CREATE FUNCTION scheduler._suffixed(name text, suffix text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	-- Long names may differ only in what is cut off.
	IF octet_length(name || suffix) > 63 THEN
		suffix := '_' || left(md5(name), 6) || suffix;
	END IF;
	WHILE octet_length(name || suffix) > 63 LOOP
		name := left(name, -1);
	END LOOP;
	RETURN name || suffix;
END
$$;

CREATE FUNCTION scheduler._suffix(path text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN pg_catalog.substring(path, '(_[0-9a-f]{8}_\d+)"?$');

COMMENT ON FUNCTION scheduler._suffixed IS 'internal: a name with a suffix, shortened to fit';
COMMENT ON FUNCTION scheduler._suffix IS 'internal: the suffix that shard_table gave a shard, or null';

CREATE FUNCTION scheduler._made_by_shard_table(id bigint) RETURNS boolean
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
	SELECT coalesce(bool_and(coalesce(substr(scheduler._suffix(path), 2, 8), '') IN (SELECT left(mark, 8) FROM scheduler._marks)), false)
	FROM scheduler.shards WHERE relation_id = id
$$;

COMMENT ON FUNCTION scheduler._made_by_shard_table IS 'internal: whether shard_table named all of a relation''s shards';

--
-- Progress
--

CREATE VIEW scheduler.shard_progress AS
SELECT p.pid, p.relid::regclass AS source, p.param3 AS rows_done, p.param1 AS bytes_done, a.query_start, a.query
FROM pg_catalog.pg_stat_get_progress_info('COPY') p
JOIN pg_catalog.pg_stat_activity a USING (pid)
WHERE p.param20 = 1 AND a.datname = pg_catalog.current_database();

COMMENT ON VIEW scheduler.shard_progress IS 'how many rows each running operation on shards has copied';
