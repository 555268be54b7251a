--
-- Probing nodes, and working out how far each copy lags.
--

CREATE FUNCTION scheduler._probe_nodes(nodes text[], servers text[], query text, params text[], options jsonb)
RETURNS TABLE (node text, answer text, latency interval, error text, alive boolean)
AS 'MODULE_PATHNAME', 'scheduler_probe_nodes' LANGUAGE c VOLATILE;

COMMENT ON FUNCTION scheduler._probe_nodes IS 'internal: _ask_nodes, without waiting for a busy node';

CREATE OR REPLACE FUNCTION scheduler.check_nodes(options jsonb DEFAULT '{}')
RETURNS TABLE (node text, state text, latency interval, error text, lag interval)
LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
	WITH answers AS MATERIALIZED (
		SELECT a.*, r.*
		FROM (SELECT array_agg(n.name), array_agg(n.server)
			  FROM scheduler.nodes n JOIN pg_foreign_server s ON s.srvname = n.server) n(names, servers),
		-- A standby has all that came before its last commit, or its last checkpoint.
		scheduler._probe_nodes(n.names, n.servers, $probe$
			SELECT pg_catalog.to_json(report) FROM (SELECT
				(pg_catalog.pg_control_system()).system_identifier AS system,
				standby,
				CASE WHEN standby THEN pg_catalog.pg_last_wal_replay_lsn()
					 ELSE pg_catalog.pg_current_wal_flush_lsn() END AS lsn,
				EXISTS (SELECT FROM pg_catalog.pg_stat_wal_receiver WHERE coalesce(status, 'streaming') = 'streaming')
					AND pg_catalog.pg_last_wal_receive_lsn() <= pg_catalog.pg_last_wal_replay_lsn() AS keeps_up,
				pg_catalog.now() - greatest(pg_catalog.pg_last_xact_replay_timestamp(),
											(pg_catalog.pg_control_checkpoint()).checkpoint_time) AS age,
				ARRAY(SELECT slot_name FROM pg_catalog.pg_replication_slots WHERE slot_type = 'logical') AS slots,
				(SELECT pg_catalog.json_agg(subscription) FROM (
					SELECT s.subslotname AS slot, w.received_lsn AS lsn, pg_catalog.now() - w.last_msg_send_time AS age
					FROM pg_catalog.pg_subscription s
					JOIN pg_catalog.pg_database d ON d.oid = s.subdbid AND d.datname = pg_catalog.current_database()
					LEFT JOIN pg_catalog.pg_stat_subscription w ON w.subid = s.oid AND w.received_lsn IS NOT NULL
						AND NOT EXISTS (SELECT FROM pg_catalog.pg_subscription_rel
										WHERE srsubid = s.oid AND srsubstate NOT IN ('s', 'r'))
					WHERE NOT standby) subscription) AS subscriptions
				FROM pg_catalog.pg_is_in_recovery() standby) report$probe$, NULL, options) a,
		json_to_record(a.answer::json) r(system bigint, standby boolean, lsn pg_lsn, keeps_up boolean,
										 age interval, slots name[], subscriptions json)),
	-- Only its source's position shows what a copy lacks.  Clones share an identifier, so standby_of decides.
	lags AS (
		SELECT s.node, CASE WHEN coalesce(s.lsn >= max(p.lsn), s.keeps_up) THEN '0' ELSE s.age END AS lag
		FROM answers s
		JOIN scheduler.nodes n ON n.name = s.node
		LEFT JOIN scheduler.nodes declared ON declared.node_id = n.standby_of AND declared.standby_of IS NULL
		LEFT JOIN answers p ON p.system = s.system AND NOT p.standby AND p.node = coalesce(declared.name, p.node)
		WHERE s.standby
		GROUP BY s.node, s.lsn, s.keeps_up, s.age
		UNION ALL
		-- A subscription counts if a node publishes it, or may.  Nothing tells how old a stopped one is.
		SELECT s.node, max(CASE WHEN sub.lsn >= p.lsn THEN '0' ELSE coalesce(sub.age, '100 years') END)
		FROM answers s
		CROSS JOIN json_to_recordset(s.subscriptions) sub(slot name, lsn pg_lsn, age interval)
		LEFT JOIN answers p ON sub.slot = ANY (p.slots) AND NOT p.standby
		WHERE p.node IS NOT NULL OR EXISTS (SELECT FROM answers WHERE error IS NOT NULL)
		GROUP BY s.node),
	probes AS (
		SELECT a.node, a.latency, a.error, a.alive, CASE WHEN l.lag < '0' THEN '0' ELSE l.lag END AS lag
		FROM answers a LEFT JOIN lags l USING (node)),
	-- These conditions are checked again on a row that an operator changes meanwhile.
	changed AS (
		UPDATE scheduler.nodes n
		SET state = CASE WHEN n.state IN ('draining', 'blacklisted') THEN n.state
						 WHEN p.error IS NULL THEN 'active' ELSE 'down' END,
			lag = CASE WHEN p.error IS NULL THEN p.lag ELSE n.lag END
		FROM probes p
		WHERE p.node = n.name
		  AND CASE WHEN p.error IS NULL THEN n.state = 'down' OR n.lag IS DISTINCT FROM p.lag
				   ELSE n.state = 'active' AND NOT p.alive END
		RETURNING n.name, n.state)
	SELECT n.name, coalesce(c.state, n.state), p.latency,
		   CASE WHEN n.server IS NULL THEN 'node has no server'
				WHEN p.node IS NULL THEN format('server "%s" does not exist', n.server)
				ELSE p.error END,
		   p.lag
	FROM scheduler.nodes n
	LEFT JOIN probes p ON p.node = n.name
	LEFT JOIN changed c ON c.name = n.name
	ORDER BY n.node_id
$$;

COMMENT ON FUNCTION scheduler.check_nodes IS 'probes every PostgreSQL node at once, and records its state and lag';
