-- Random clusters, failures and plans: every policy either keeps the
-- invariants, or refuses a plan that cannot be placed.
\i test/fixtures.sql
\i test/invariants.sql
\i test/random_plans.sql

-- Each policy is given the others' options too, and would warn of them.
SET client_min_messages = error;
-- Is there work that no eligible node can do?  What must stay together is a
-- result fragment, a bucket of a bucketed join, or else a split; and with each
-- of those, the fragment's replicated scans.
CREATE FUNCTION pg_temp.is_unplaceable(plan jsonb, options jsonb) RETURNS bool
LANGUAGE sql AS $$
	WITH w AS MATERIALIZED (SELECT * FROM wanted_shards(plan)),
	single AS (
		SELECT (f->>'id')::int FROM jsonb_array_elements(plan->'fragments') f
		WHERE f->>'sink' = 'result'),
	bucketed AS (
		SELECT fragment_id FROM operators(plan)
		WHERE op->>'distribution' IN ('colocate', 'bucket_shuffle'))
	SELECT NOT EXISTS (SELECT FROM eligible_nodes(options)) OR EXISTS (
		SELECT FROM w unit WHERE NOT EXISTS (
			SELECT FROM eligible_nodes(options) node WHERE NOT EXISTS (
				SELECT FROM w
				WHERE w.fragment_id = unit.fragment_id AND NOT w.external
				  AND (w.replicated OR w.fragment_id IN (TABLE single)
					   OR (w.relation_id, w.shard_id) = (unit.relation_id, unit.shard_id)
					   OR (w.fragment_id IN (TABLE bucketed) AND w.bucket = unit.bucket))
				  AND (w.relation_id, w.shard_id, node) NOT IN (
					SELECT relation_id, shard_id, node_id FROM replicas WHERE healthy))))
$$;

CREATE FUNCTION pg_temp.try(plan jsonb, options jsonb) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
	RETURN coalesce(
		(SELECT min(v) FROM violations(plan, options) v),
		CASE WHEN schedule(plan, options) = schedule(plan, options) THEN 'scheduled'
			 ELSE 'not repeatable' END);
EXCEPTION
	WHEN object_not_in_prerequisite_state THEN
		RETURN CASE WHEN pg_temp.is_unplaceable(plan, options) THEN 'rightly refused' ELSE SQLERRM END;
	WHEN invalid_parameter_value THEN
		RETURN CASE WHEN EXISTS (
			SELECT FROM operators(plan)
			WHERE op->>'distribution' = 'broadcast' AND op->>'type' ~ '^(right|full)')
		THEN 'rightly refused' ELSE SQLERRM END;
END
$$;

CREATE TEMP TABLE outcomes (trial int, policy text, outcome text);
SELECT FROM setseed(0.25);
DO $$
DECLARE
	plan jsonb;
	options jsonb;
BEGIN
	FOR trial IN 1 .. 400 LOOP
		IF trial % 4 = 1 THEN
			COMMIT;
			CALL random_cluster();
			COMMIT;
		END IF;
		plan := random_plan();
		options := random_options();
		INSERT INTO outcomes
		SELECT trial, policy, pg_temp.try(plan, options || jsonb_build_object('policy', policy))
		FROM unnest('{balanced,presto,starrocks}'::text[]) policy;
	END LOOP;
END
$$;

SELECT * FROM outcomes WHERE outcome NOT IN ('scheduled', 'rightly refused') LIMIT 10;

-- The trials are worth something only if both outcomes are common.
SELECT policy,
	   count(*) FILTER (WHERE outcome = 'scheduled') > 200 AS many_scheduled,
	   count(*) FILTER (WHERE outcome = 'rightly refused') > 20 AS some_refused
FROM outcomes GROUP BY policy ORDER BY policy;
