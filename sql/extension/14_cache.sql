--
-- The stamps that version the catalog, and the cache that relies on them.
--

CREATE OR REPLACE FUNCTION scheduler._refuse_write() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RAISE insufficient_privilege USING
		MESSAGE = format('table "%s" is maintained by the extension', TG_TABLE_NAME);
END
$$;

COMMENT ON FUNCTION scheduler._refuse_write IS 'internal: keeps SQL from changing the stamps, whatever has been granted';

CREATE OR REPLACE TRIGGER refuse_write BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON scheduler._stamps
	EXECUTE FUNCTION scheduler._refuse_write();

CREATE OR REPLACE FUNCTION scheduler._stamp() RETURNS trigger
AS 'MODULE_PATHNAME', 'scheduler_stamp' LANGUAGE c;

COMMENT ON FUNCTION scheduler._stamp IS 'internal: stamps the relation of a changed row';

CREATE OR REPLACE FUNCTION scheduler._is_stamped(relation_id bigint) RETURNS boolean
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
	SELECT EXISTS (SELECT FROM scheduler._stamps s WHERE s.relation_id = $1)
$$;

COMMENT ON FUNCTION scheduler._is_stamped IS 'internal: whether a relation can be cached';

CREATE OR REPLACE FUNCTION scheduler.repair_cache() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	t text;
BEGIN
	FOREACH t IN ARRAY ARRAY['nodes', 'relations', 'shards', 'replicas'] LOOP
		EXECUTE format('CREATE OR REPLACE TRIGGER stamp AFTER INSERT OR UPDATE OR DELETE ON scheduler.%I '
					   'FOR EACH ROW EXECUTE FUNCTION scheduler._stamp(%s)',
					   t, CASE t WHEN 'nodes' THEN 'nodes' END);
		EXECUTE format('ALTER TABLE scheduler.%I ENABLE ALWAYS TRIGGER stamp', t);
	END LOOP;

	-- ENABLE TRIGGER ALL demotes these along with the stamps.
	ALTER TABLE scheduler.relations ENABLE ALWAYS TRIGGER default_distribution;
	ALTER TABLE scheduler.nodes ENABLE ALWAYS TRIGGER announce_change, ENABLE ALWAYS TRIGGER announce_truncate;
	ALTER TABLE scheduler.resource_groups ENABLE ALWAYS TRIGGER announce_change;

	-- Rows that came while the triggers were off have no stamp.
	UPDATE scheduler.nodes SET name = name WHERE node_id = (SELECT min(node_id) FROM scheduler.nodes);
	UPDATE scheduler.relations SET name = name;
END
$$;

COMMENT ON FUNCTION scheduler.repair_cache IS 'restores the triggers and stamps that caching needs';

CREATE OR REPLACE FUNCTION scheduler._cache_stats()
RETURNS TABLE (entries bigint, bytes bigint, hits bigint, misses bigint, bypasses bigint, evictions bigint)
AS 'MODULE_PATHNAME', 'scheduler_cache_stats' LANGUAGE c PARALLEL RESTRICTED ROWS 1;

COMMENT ON FUNCTION scheduler._cache_stats IS 'internal: the row of cache_stats';

CREATE OR REPLACE VIEW scheduler.cache_stats AS SELECT * FROM scheduler._cache_stats();

COMMENT ON VIEW scheduler.cache_stats IS 'the size and use of the cache of shard maps, over all databases';

CREATE OR REPLACE FUNCTION scheduler.bucket_hosts(relation text, options jsonb DEFAULT '{}')
RETURNS TABLE (bucket integer, node_ids bigint[], nodes text[])
AS 'MODULE_PATHNAME', 'scheduler_bucket_hosts' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED;

COMMENT ON FUNCTION scheduler.bucket_hosts IS 'the nodes with a healthy replica of every shard of each bucket';
