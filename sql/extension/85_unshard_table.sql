--
-- From a sharded table back to an ordinary one.
--

CREATE FUNCTION scheduler._gather_shards(servers text[], statements text[], target regclass, source regclass) RETURNS void
AS 'MODULE_PATHNAME', 'scheduler_gather_shards' LANGUAGE c STRICT;

COMMENT ON FUNCTION scheduler._gather_shards IS 'internal: stores in a table what COPY commands on nodes send';

-- What a shard has beyond its parent, under the names that the table would use.
CREATE FUNCTION scheduler._parts_of_shard(shard scheduler._leaf, known scheduler._part[]) RETURNS scheduler._part[]
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
	SELECT ARRAY(
		SELECT (kind, replace(name, coalesce(scheduler._suffix(shard.path), ''), ''), definition)::scheduler._part
		FROM unnest(scheduler._remote_parts(shard.server, shard.path)) WITH ORDINALITY
		WHERE (kind, name) NOT IN (SELECT k.kind, k.name FROM unnest(known || scheduler._bucket_check(shard)) k WHERE k.name IS NOT NULL)
		ORDER BY ordinality)
$$;

COMMENT ON FUNCTION scheduler._parts_of_shard IS 'internal: the parts that a shard would give back to its table';

CREATE FUNCTION scheduler.unshard_table(source regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on SET quote_all_identifiers = off SET array_nulls = on SET xmloption = content AS $$
DECLARE
	parts scheduler._part[];
	shard_parts scheduler._part[];
	shards scheduler._leaf[];
	successor regclass;
	lost text;
BEGIN
	PERFORM scheduler._begin_operation('unshard_table');
	PERFORM scheduler._sharded_relation(source);
	PERFORM scheduler._check_not_written(source);
	PERFORM scheduler._lock_to_replace(source);

	shards := scheduler._shards_of(source);
	parts := scheduler._local_parts(source);
	PERFORM scheduler._refuse(format('unshard table "%s"', source), ARRAY(SELECT scheduler._replacing_obstacles(source, parts)));
	shard_parts := scheduler._parts_of_shard(shards[1], parts);
	DELETE FROM scheduler.relations WHERE source_table = source;

	successor := scheduler._begin_replacing(source, '');
	PERFORM scheduler._gather_shards(ARRAY(SELECT server FROM unnest(shards)), ARRAY(
		SELECT format('COPY (SELECT %s FROM %s) TO STDOUT',
					  (SELECT string_agg(quote_ident(scheduler._name_on_node(leaf, name)), ', ' ORDER BY ordinality)
					   FROM unnest(parts) WITH ORDINALITY WHERE kind = 'column'), path)
		FROM unnest(shards)), successor, source);
	PERFORM scheduler._commit_nodes();
	PERFORM scheduler._finish_replacing(source, successor, parts);
	EXECUTE scheduler._add_parts(successor::text, parts, '{index}');
	EXECUTE scheduler._add_parts(successor::text, shard_parts, scheduler._shard_kinds() || 'table setting'::text);
	EXECUTE format('ANALYZE %s', successor);

	FOR lost IN SELECT name FROM unnest(shard_parts) WHERE kind = 'foreign key' LOOP
		RAISE WARNING 'foreign key "%" of the shards was not carried over', lost;
	END LOOP;
END
$$;

COMMENT ON FUNCTION scheduler.unshard_table IS 'replaces a sharded table by an ordinary one that has its rows';
