--
-- Columns that tie the catalog to PostgreSQL's own standbys and tables.
--

-- No foreign key: pg_dump warns of a table that refers to itself.
ALTER TABLE scheduler.nodes ADD standby_of bigint;

ALTER TABLE scheduler.relations ADD source_table regclass, ADD hash_key text[];

COMMENT ON COLUMN scheduler.nodes.standby_of IS 'the id of the node that this one physically replicates';
COMMENT ON COLUMN scheduler.relations.source_table IS 'the partitioned table that the relation describes';
COMMENT ON COLUMN scheduler.relations.hash_key IS 'the columns of the hash key, where known';

CREATE INDEX nodes_standby_of_idx ON scheduler.nodes (standby_of) WHERE standby_of IS NOT NULL;

-- What a foreign key would do when a primary is deleted or renumbered.
CREATE FUNCTION scheduler._follow_primary() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	standby text := (SELECT min(name) FROM scheduler.nodes WHERE standby_of = OLD.node_id);
BEGIN
	IF standby IS NOT NULL AND TG_OP = 'DELETE' THEN
		RAISE dependent_objects_still_exist USING
			MESSAGE = format('cannot remove node "%s"', OLD.name),
			DETAIL = format('Node "%s" is its standby.', standby),
			HINT = 'Remove or promote its standbys first.';
	ELSIF standby IS NOT NULL THEN
		UPDATE scheduler.nodes SET standby_of = NEW.node_id WHERE standby_of = OLD.node_id;
	END IF;
	RETURN NULL;
END
$$;

COMMENT ON FUNCTION scheduler._follow_primary IS 'internal: keeps standby_of pointing at a node';

CREATE TRIGGER keep_primary AFTER DELETE ON scheduler.nodes
	FOR EACH ROW EXECUTE FUNCTION scheduler._follow_primary();
CREATE TRIGGER renumber_primary AFTER UPDATE ON scheduler.nodes
	FOR EACH ROW WHEN (OLD.node_id <> NEW.node_id) EXECUTE FUNCTION scheduler._follow_primary();

CREATE FUNCTION scheduler.add_standby(name text, primary_node text, server text DEFAULT NULL)
RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	id bigint := scheduler._node_id(primary_node);
	options jsonb := (SELECT jsonb_object_agg(o.option_name, o.option_value)
					  FROM pg_foreign_server s, pg_options_to_table(s.srvoptions) o WHERE s.srvname = server);
BEGIN
	-- The lock keeps the primary from being removed meanwhile.
	INSERT INTO scheduler.nodes (name, host, port, role, cores, capacity, server, standby_of)
	SELECT add_standby.name, coalesce(options ->> 'host', options ->> 'hostaddr'),
		   substring(options ->> 'port' FROM '^\d{1,5}$')::integer,
		   n.role, n.cores, n.capacity, add_standby.server, n.node_id
	FROM scheduler.nodes n WHERE n.node_id = id FOR KEY SHARE
	RETURNING node_id INTO STRICT id;
	RETURN id;
END
$$;

COMMENT ON FUNCTION scheduler.add_standby IS 'adds a node that physically replicates another, and returns its id';

-- A regclass that outlived its table would be dumped as a bare OID.
CREATE FUNCTION scheduler._forget_dropped_tables() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	id bigint;
BEGIN
	FOR id IN SELECT r.relation_id FROM pg_event_trigger_dropped_objects() d
			  JOIN scheduler.relations r ON r.source_table = d.objid
			  WHERE d.classid = 'pg_class'::regclass AND d.objsubid = 0
	LOOP
		UPDATE scheduler.relations SET source_table = NULL WHERE relation_id = id;
	END LOOP;
END
$$;

COMMENT ON FUNCTION scheduler._forget_dropped_tables IS 'internal: clears source_table when the table is dropped';

REVOKE ALL ON FUNCTION scheduler._follow_primary, scheduler._forget_dropped_tables FROM PUBLIC;

CREATE EVENT TRIGGER scheduler_forget_tables ON sql_drop EXECUTE FUNCTION scheduler._forget_dropped_tables();
ALTER EVENT TRIGGER scheduler_forget_tables ENABLE ALWAYS;

COMMENT ON EVENT TRIGGER scheduler_forget_tables IS 'clears source_table when the table is dropped';

