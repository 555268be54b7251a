--
-- Distributing ordinary SQL.
--

CREATE FUNCTION scheduler.plan_query(query text, options jsonb DEFAULT '{}') RETURNS jsonb
AS 'MODULE_PATHNAME', 'scheduler_plan_query' LANGUAGE c STRICT;

COMMENT ON FUNCTION scheduler.plan_query IS 'the distributed plan of a SELECT on sharded tables';

CREATE FUNCTION scheduler._invalidate_plans() RETURNS trigger
AS 'MODULE_PATHNAME', 'scheduler_invalidate_plans' LANGUAGE c;

COMMENT ON FUNCTION scheduler._invalidate_plans IS 'internal: has sessions plan their distributed queries anew';

CREATE TRIGGER invalidate_plans AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON scheduler.relations
	EXECUTE FUNCTION scheduler._invalidate_plans();
CREATE TRIGGER invalidate_plans AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON scheduler.shards
	EXECUTE FUNCTION scheduler._invalidate_plans();
CREATE TRIGGER invalidate_plans AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON scheduler.replicas
	EXECUTE FUNCTION scheduler._invalidate_plans();
CREATE TRIGGER invalidate_plans AFTER INSERT OR DELETE OR TRUNCATE ON scheduler.nodes
	EXECUTE FUNCTION scheduler._invalidate_plans();

-- A plan may rely on the collation of the nodes that were active.
CREATE TRIGGER invalidate_plans_on_change AFTER UPDATE ON scheduler.nodes FOR EACH ROW
	WHEN (OLD.state <> NEW.state OR OLD.server IS DISTINCT FROM NEW.server)
	EXECUTE FUNCTION scheduler._invalidate_plans();

-- A database's list of libraries replaces the server's, so it starts from that.
CREATE FUNCTION scheduler._preload(wanted boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	inherited text := (SELECT setting FROM pg_file_settings WHERE lower(name) = 'session_preload_libraries'
					   ORDER BY seqno DESC LIMIT 1);
	own text := (SELECT substring(entry FROM '^session_preload_libraries=(.*)')
				 FROM pg_db_role_setting s JOIN pg_database d ON d.oid = s.setdatabase, unnest(s.setconfig) entry
				 WHERE d.datname = current_database() AND s.setrole = 0 AND entry ^@ 'session_preload_libraries=');
	libraries text[] := scheduler._other_libraries(coalesce(own, inherited));
BEGIN
	IF wanted THEN
		libraries := libraries || 'scheduler'::text;
	ELSIF libraries = scheduler._other_libraries(inherited) THEN
		EXECUTE format('ALTER DATABASE %I RESET session_preload_libraries', current_database());
		RETURN;
	END IF;
	EXECUTE format('ALTER DATABASE %I SET session_preload_libraries = %s', current_database(),
				   coalesce((SELECT string_agg(quote_literal(l), ', ') FROM unnest(libraries) l), ''''''));
END
$$;

COMMENT ON FUNCTION scheduler._preload IS 'internal: adds our library to what this database''s sessions load, or removes it';

CREATE FUNCTION scheduler._other_libraries(list text) RETURNS text[]
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT ARRAY(
		SELECT name
		FROM regexp_matches(list, '"((?:[^"]|"")*)"|([^,"\s](?:[^,]*[^,\s])?)', 'g') item,
			 coalesce(replace(item[1], '""', '"'), item[2]) name
		WHERE name !~ '^$|(^|/)scheduler(\.so)?$')
$$;

COMMENT ON FUNCTION scheduler._other_libraries IS 'internal: the entries of a list of libraries, without ours';

CREATE FUNCTION scheduler.enable_distribution() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM scheduler._preload(true);
	LOAD 'MODULE_PATHNAME';
	EXECUTE format('ALTER DATABASE %I SET scheduler.distribute = on', current_database());
	SET scheduler.distribute = on;
END
$$;

COMMENT ON FUNCTION scheduler.enable_distribution IS 'distributes queries on sharded tables, in this session and the database''s new ones';

CREATE FUNCTION scheduler.disable_distribution() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM scheduler._preload(false);
	EXECUTE format('ALTER DATABASE %I RESET scheduler.distribute', current_database());
	SET scheduler.distribute = off;
END
$$;

COMMENT ON FUNCTION scheduler.disable_distribution IS 'undoes enable_distribution';

REVOKE ALL ON FUNCTION scheduler._preload, scheduler.enable_distribution, scheduler.disable_distribution FROM PUBLIC;
