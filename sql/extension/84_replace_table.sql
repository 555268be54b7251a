--
-- Replacing a table by another of the same name, to shard it or to undo that.
--

-- The views come too: a reader locks a view before the table beneath it.
CREATE FUNCTION scheduler._lock_to_replace(source regclass) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
	SELECT scheduler._lock_tables(source || ARRAY(
		SELECT relid FROM pg_partition_tree(source)
		UNION
		SELECT v.oid FROM pg_depend d
		JOIN pg_rewrite r ON d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid
		JOIN pg_class v ON v.oid = r.ev_class AND v.relkind = 'v' AND pg_has_role(v.relowner, 'USAGE')
		WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = source), 'AccessExclusiveLock')
$$;

CREATE FUNCTION scheduler._replacing_obstacles(source regclass, parts scheduler._part[]) RETURNS SETOF text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT format('It is part of %s.', pg_describe_object(refclassid, refobjid, 0)) FROM pg_depend
	WHERE classid = 'pg_class'::regclass AND objid = source AND objsubid = 0 AND refobjid <> source
	  AND refclassid IN ('pg_class'::regclass, 'pg_type'::regclass, 'pg_extension'::regclass)
	UNION ALL
	SELECT format('It is needed by %s.', definition) FROM unnest(parts) WHERE kind = 'dependent'
	UNION ALL
	SELECT format('View %s belongs to another %s.', name, CASE WHEN pg_is_other_temp_schema(relnamespace) THEN 'session' ELSE 'role' END)
	FROM unnest(parts) JOIN pg_class ON oid::regclass::text = name AND relkind = 'v'
	WHERE kind = 'view' AND (pg_is_other_temp_schema(relnamespace) OR NOT pg_has_role(relowner, 'USAGE'))
$$;

-- Default privileges must not open a table that was closed.
CREATE FUNCTION scheduler._hand_over(relation regclass, model regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	grantees text := (SELECT string_agg(DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, ', ')
					  FROM pg_class, aclexplode(relacl) WHERE oid = relation AND grantee <> relowner);
BEGIN
	IF grantees IS NOT NULL THEN
		EXECUTE format('REVOKE ALL ON %s FROM %s', relation, grantees);
	END IF;
	EXECUTE format('ALTER TABLE %s OWNER TO %s', relation, (SELECT relowner::regrole FROM pg_class WHERE oid = model));
END
$$;

-- The old table steps aside, for its rows to be copied.  The new one has only
-- its columns so far.
CREATE FUNCTION scheduler._begin_replacing(source regclass, partitioning text) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	path text := source::text;
BEGIN
	EXECUTE format('ALTER TABLE %s DISABLE ROW LEVEL SECURITY', source);
	EXECUTE format('ALTER TABLE %s RENAME TO %I', source, 'replaced_table_' || source::oid);
	EXECUTE format('CREATE TABLE %s (LIKE %s INCLUDING DEFAULTS INCLUDING GENERATED INCLUDING IDENTITY) %s',
				   path, source, partitioning);
	PERFORM scheduler._hand_over(path::regclass, source);
	RETURN path::regclass;
END
$$;

CREATE FUNCTION scheduler._finish_replacing(source regclass, successor regclass, parts scheduler._part[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET check_function_bodies = off AS $$
DECLARE
	owned record;
	renames text := '';
BEGIN
	-- A serial column's sequence changes hands.  An identity column has a new one.
	FOR owned IN SELECT s.oid::regclass AS sequence, s.relname, a.attname, d.deptype
				 FROM pg_depend d
				 JOIN pg_class s ON s.oid = d.objid AND s.relkind = 'S'
				 JOIN pg_attribute a ON (a.attrelid, a.attnum) = (d.refobjid, d.refobjsubid)
				 WHERE (d.classid, d.refclassid, d.refobjid) = ('pg_class'::regclass, 'pg_class'::regclass, source)
	LOOP
		IF owned.deptype = 'a' THEN
			EXECUTE format('ALTER SEQUENCE %s OWNED BY %s.%I', owned.sequence, successor, owned.attname);
		ELSE
			EXECUTE format('SELECT setval($1, last_value, is_called) FROM %s', owned.sequence)
			USING pg_get_serial_sequence(successor::text, owned.attname)::regclass;
			renames := renames || format('ALTER SEQUENCE %s RENAME TO %I;',
										 pg_get_serial_sequence(successor::text, owned.attname), owned.relname);
		END IF;
	END LOOP;

	EXECUTE scheduler._add_parts(successor::text, parts, '{view}');
	EXECUTE format('DROP TABLE %s; %s', source, renames);
	EXECUTE scheduler._add_parts(successor::text, parts, '{"column setting", check, "check comment", statement}');
END
$$;

COMMENT ON FUNCTION scheduler._lock_to_replace IS 'internal: locks a table, its partitions and its views';
COMMENT ON FUNCTION scheduler._replacing_obstacles IS 'internal: why a table cannot be replaced';
COMMENT ON FUNCTION scheduler._hand_over IS 'internal: gives a new table to the owner of another, and to nobody else';
COMMENT ON FUNCTION scheduler._begin_replacing IS 'internal: renames a table, and returns an empty one of its old name';
COMMENT ON FUNCTION scheduler._finish_replacing IS 'internal: passes on what belongs to the renamed table, and drops it';
