--
-- Constraints that span rows.  They look at a whole statement at a time, which
-- keeps COPY fast and lets one UPDATE change a whole colocation group.  Like
-- foreign keys, they run with the owner's rights.
--

CREATE OR REPLACE FUNCTION scheduler._check_nodes() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	-- The span of the ids bounds their number, and costs no scan.
	IF (SELECT max(node_id)::numeric - min(node_id) FROM scheduler.nodes) < 10000 THEN
		RETURN NULL;
	END IF;
	IF (SELECT count(*) FROM scheduler.nodes) > 10000 THEN
		RAISE program_limit_exceeded USING
			MESSAGE = 'the catalog cannot hold more than 10000 nodes';
	END IF;
	RETURN NULL;
END
$$;

CREATE OR REPLACE TRIGGER check_insert AFTER INSERT ON scheduler.nodes
	EXECUTE FUNCTION scheduler._check_nodes();

CREATE OR REPLACE FUNCTION scheduler._default_distribution() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	NEW.distribution := CASE WHEN NEW.bucket_count IS NULL AND NEW.colocation_group IS NULL
							 THEN 'random' ELSE 'hash' END;
	RETURN NEW;
END
$$;

CREATE OR REPLACE TRIGGER default_distribution BEFORE INSERT ON scheduler.relations
	FOR EACH ROW WHEN (NEW.distribution IS NULL)
	EXECUTE FUNCTION scheduler._default_distribution();

-- Like a column's default, it applies to a load that skips the checks.
ALTER TABLE scheduler.relations ENABLE ALWAYS TRIGGER default_distribution;

CREATE OR REPLACE FUNCTION scheduler._bucket_fault(distribution text, relation_bucket_count integer,
										bucket integer, bucket_count integer)
RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
-- A parsed body needs no search_path, and so can be inlined.
RETURN CASE
	WHEN bucket IS NULL AND bucket_count IS NULL THEN NULL
	WHEN distribution <> 'hash' THEN 'Only a hash relation has buckets.'
	WHEN coalesce(bucket_count, relation_bucket_count) IS NULL
		THEN 'Neither the shard nor the relation has a bucket count.'
	WHEN bucket >= coalesce(bucket_count, relation_bucket_count)
		THEN 'Bucket ' || bucket::text || ' is not between 0 and '
			|| (coalesce(bucket_count, relation_bucket_count) - 1)::text || '.'
END;

CREATE OR REPLACE FUNCTION scheduler._check_relations() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	bad record;
BEGIN
	SELECT n.colocation_group, n.name, n.bucket_count,
		   r.name AS other, r.bucket_count AS other_count INTO bad
	FROM (SELECT DISTINCT ON (colocation_group, bucket_count) * FROM new_rows
		  ORDER BY colocation_group, bucket_count, name) n
	JOIN scheduler.relations r USING (colocation_group)
	WHERE r.bucket_count IS DISTINCT FROM n.bucket_count
	ORDER BY n.name, r.name LIMIT 1;
	IF FOUND THEN
		RAISE check_violation USING
			MESSAGE = format('relations of colocation group "%s" must have one bucket count',
							 bad.colocation_group),
			DETAIL = format('Relation "%s" has %s and relation "%s" has %s.',
							bad.name, coalesce(bad.bucket_count::text, 'none'),
							bad.other, coalesce(bad.other_count::text, 'none'));
	END IF;

	IF TG_OP = 'UPDATE' THEN
		SELECT n.name, s.shard_id, fault INTO bad
		FROM (SELECT relation_id, distribution, bucket_count FROM new_rows
			  EXCEPT
			  SELECT relation_id, distribution, bucket_count FROM old_rows) changed
		JOIN new_rows n USING (relation_id)
		JOIN scheduler.shards s USING (relation_id),
		scheduler._bucket_fault(n.distribution, n.bucket_count, s.bucket, s.bucket_count) fault
		WHERE fault IS NOT NULL
		ORDER BY n.name, s.shard_id LIMIT 1;
		IF FOUND THEN
			RAISE check_violation USING
				MESSAGE = format('invalid bucket for shard %s of relation "%s"', bad.shard_id, bad.name),
				DETAIL = bad.fault;
		END IF;
	END IF;
	RETURN NULL;
END
$$;

CREATE OR REPLACE TRIGGER check_insert AFTER INSERT ON scheduler.relations
	REFERENCING NEW TABLE AS new_rows
	EXECUTE FUNCTION scheduler._check_relations();
CREATE OR REPLACE TRIGGER check_update AFTER UPDATE ON scheduler.relations
	REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
	EXECUTE FUNCTION scheduler._check_relations();

CREATE FUNCTION scheduler._check_limit(id bigint, amount bigint, most bigint, what text) RETURNS void
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF amount > most THEN
		RAISE program_limit_exceeded USING
			MESSAGE = format('relation "%s" would have more than %s %s',
							 (SELECT name FROM scheduler.relations WHERE relation_id = id), most, what);
	END IF;
END
$$;

CREATE OR REPLACE FUNCTION scheduler._check_shards() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	r record;
	bad record;
BEGIN
	-- The highest bucket under each bucket count stands for all the others.
	FOR r IN SELECT relation_id, bucket_count, max(bucket) AS bucket FROM new_rows
			 GROUP BY 1, 2 ORDER BY 1, 2
	LOOP
		-- The lock holds off a concurrent change of the bucket count.
		SELECT name, scheduler._bucket_fault(distribution, bucket_count, r.bucket, r.bucket_count) AS fault
		INTO bad FROM scheduler.relations WHERE relation_id = r.relation_id FOR KEY SHARE;
		IF bad.fault IS NOT NULL THEN
			RAISE check_violation USING
				MESSAGE = format('invalid bucket for shard %s of relation "%s"',
					(SELECT min(shard_id) FROM new_rows
					 WHERE (relation_id, bucket_count, bucket)
						IS NOT DISTINCT FROM (r.relation_id, r.bucket_count, r.bucket)),
					bad.name),
				DETAIL = bad.fault;
		END IF;
	END LOOP;

	-- Counting a relation's rows is slow, so only a bulk change pays for it.
	FOR r IN SELECT relation_id FROM new_rows GROUP BY 1
			 HAVING count(*) >= 100000 OR sum(octet_length(path)) >= 2 ^ 24
	LOOP
		SELECT count(*), sum(octet_length(path) + 1) INTO bad FROM scheduler.shards WHERE relation_id = r.relation_id;
		PERFORM scheduler._check_limit(r.relation_id, bad.count, 20000000, 'shards'),
				scheduler._check_limit(r.relation_id, bad.sum, 4294967295, 'bytes of paths');
	END LOOP;
	RETURN NULL;
END
$$;

CREATE OR REPLACE TRIGGER check_insert AFTER INSERT ON scheduler.shards
	REFERENCING NEW TABLE AS new_rows
	EXECUTE FUNCTION scheduler._check_shards();
CREATE OR REPLACE TRIGGER check_update AFTER UPDATE ON scheduler.shards
	REFERENCING NEW TABLE AS new_rows
	EXECUTE FUNCTION scheduler._check_shards();

CREATE FUNCTION scheduler._check_replicas() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM scheduler._check_limit(n.relation_id,
		(SELECT count(*) FROM scheduler.replicas p WHERE p.relation_id = n.relation_id), 100000000, 'replicas')
	FROM new_rows n GROUP BY n.relation_id HAVING count(*) >= 500000;
	RETURN NULL;
END
$$;

REVOKE ALL ON FUNCTION scheduler._check_replicas FROM PUBLIC;

CREATE TRIGGER check_insert AFTER INSERT ON scheduler.replicas
	REFERENCING NEW TABLE AS new_rows
	EXECUTE FUNCTION scheduler._check_replicas();

COMMENT ON FUNCTION scheduler._check_limit IS 'internal: refuses a relation that has too much of something';
COMMENT ON FUNCTION scheduler._check_replicas IS 'internal: enforces the limit on a relation''s replicas';
COMMENT ON FUNCTION scheduler._check_nodes IS 'internal: enforces the limit on nodes';
COMMENT ON FUNCTION scheduler._default_distribution IS 'internal: fills in a distribution that was left out';
COMMENT ON FUNCTION scheduler._bucket_fault IS 'internal: why a shard''s bucket does not fit its relation, or null';
COMMENT ON FUNCTION scheduler._check_relations IS 'internal: checks changed relations against their groups and shards';
COMMENT ON FUNCTION scheduler._check_shards IS 'internal: checks changed shards against their relations';

--
-- Ordinary tables get their foreign keys after a restore has loaded them.  An
-- extension's have them from the start, and a parallel restore loads them in
-- any order.  So checks are off for a COPY that fills an empty table under a
-- dump's settings, if its user could have turned them off anyway.  It must be
-- alone in its transaction, since they stay off until that ends.
--

CREATE FUNCTION scheduler._is_lone_copy() RETURNS boolean
AS 'MODULE_PATHNAME', 'scheduler_is_lone_copy' LANGUAGE c;

COMMENT ON FUNCTION scheduler._is_lone_copy IS 'internal: whether the command is a COPY that is a transaction of its own';

CREATE OR REPLACE FUNCTION scheduler._trust_restore() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	is_empty boolean;
BEGIN
	IF current_setting('check_function_bodies') = 'off' AND current_setting('row_security') = 'off'
		AND scheduler._is_lone_copy() AND has_parameter_privilege('session_replication_role', 'SET') THEN
		EXECUTE format('SELECT NOT EXISTS (SELECT FROM %s)', TG_RELID::regclass) INTO is_empty;
		IF is_empty THEN
			SET LOCAL session_replication_role = replica;
		END IF;
	END IF;
	RETURN NULL;
END
$$;

COMMENT ON FUNCTION scheduler._trust_restore IS 'internal: lets pg_restore load the tables in any order';

CREATE OR REPLACE TRIGGER trust_restore BEFORE INSERT ON scheduler.shards
	WHEN (pg_catalog.current_setting('search_path') = '')
	EXECUTE FUNCTION scheduler._trust_restore();
CREATE OR REPLACE TRIGGER trust_restore BEFORE INSERT ON scheduler.replicas
	WHEN (pg_catalog.current_setting('search_path') = '')
	EXECUTE FUNCTION scheduler._trust_restore();
