
--
-- Views of live and recent queries.  Their functions return only the queries
-- that the caller may see, and each view fetches only the queries that its
-- conditions on query_id select.
--

CREATE OR REPLACE FUNCTION scheduler._list_queries()
RETURNS TABLE (query_id uuid, owner oid, state text, policy text, submitted_at timestamptz,
	ended_at timestamptz, split_count bigint, finished_splits bigint, run_time interval,
	error_code text, error text, resource_group text)
AS 'MODULE_PATHNAME', 'scheduler_list_queries' LANGUAGE C ROWS 100;
COMMENT ON FUNCTION scheduler._list_queries IS 'the rows of the view queries';

CREATE OR REPLACE VIEW scheduler.queries WITH (security_invoker) AS
SELECT query_id, pg_catalog.pg_get_userbyid(owner) AS owner, state, policy, submitted_at, ended_at,
	   split_count, finished_splits, run_time, error_code, error, resource_group
FROM scheduler._list_queries();
COMMENT ON VIEW scheduler.queries IS 'one row per live or recent query';

CREATE OR REPLACE FUNCTION scheduler._list_fragments(query_id uuid)
RETURNS TABLE (fragment_id integer, state text, instance_count integer, started_at timestamptz,
	ended_at timestamptz, split_count bigint, finished_splits bigint, run_time interval)
AS 'MODULE_PATHNAME', 'scheduler_list_fragments' LANGUAGE C STRICT ROWS 10;
COMMENT ON FUNCTION scheduler._list_fragments IS 'one query''s rows of the view query_fragments';

CREATE OR REPLACE VIEW scheduler.query_fragments WITH (security_invoker) AS
SELECT q.query_id, f.* FROM scheduler._list_queries() q, scheduler._list_fragments(q.query_id) f;
COMMENT ON VIEW scheduler.query_fragments IS 'one row per fragment of a live or recent query';

CREATE OR REPLACE FUNCTION scheduler._list_instances(query_id uuid)
RETURNS TABLE (fragment_id integer, instance_no integer, node_id bigint, node text,
	instance_id uuid, state text, split_count bigint, finished_splits bigint, run_time interval)
AS 'MODULE_PATHNAME', 'scheduler_list_instances' LANGUAGE C STRICT ROWS 100;
COMMENT ON FUNCTION scheduler._list_instances IS 'one query''s rows of the view query_instances';

CREATE OR REPLACE VIEW scheduler.query_instances WITH (security_invoker) AS
SELECT q.query_id, i.* FROM scheduler._list_queries() q, scheduler._list_instances(q.query_id) i;
COMMENT ON VIEW scheduler.query_instances IS 'one row per instance of a live or recent query';

CREATE OR REPLACE FUNCTION scheduler._list_splits(query_id uuid)
RETURNS TABLE (fragment_id integer, instance_no integer, node_id bigint, node text,
	scan_id integer, relation text, shard_id bigint, bucket integer, path text, bytes bigint,
	state text, attempts integer, lease_id bigint, expires_at timestamptz, run_time interval,
	error text)
AS 'MODULE_PATHNAME', 'scheduler_list_splits' LANGUAGE C STRICT ROWS 100;
COMMENT ON FUNCTION scheduler._list_splits IS 'one query''s rows of the view query_splits';

CREATE OR REPLACE VIEW scheduler.query_splits WITH (security_invoker) AS
SELECT q.query_id, s.* FROM scheduler._list_queries() q, scheduler._list_splits(q.query_id) s;
COMMENT ON VIEW scheduler.query_splits IS 'one row per split of a live or recent query';

CREATE FUNCTION scheduler._list_attempts(query_id uuid)
RETURNS TABLE (fragment_id integer, instance_no integer, node_id bigint, node text,
	instance_id uuid, scan_id integer, shard_id bigint, path text, attempt integer, reason text,
	outcome text, started_at timestamptz, ended_at timestamptz, run_time interval,
	row_count bigint, bytes bigint, output jsonb, error text)
AS 'MODULE_PATHNAME', 'scheduler_list_attempts' LANGUAGE C STRICT ROWS 100;
COMMENT ON FUNCTION scheduler._list_attempts IS 'one query''s rows of the view query_attempts';

CREATE VIEW scheduler.query_attempts WITH (security_invoker) AS
SELECT q.query_id, a.* FROM scheduler._list_queries() q, scheduler._list_attempts(q.query_id) a;
COMMENT ON VIEW scheduler.query_attempts IS 'one row per attempt of a live or recent query';

CREATE OR REPLACE FUNCTION scheduler._list_nodes()
RETURNS TABLE (node_id bigint, waiting bigint, running bigint, blocked bigint, finished bigint,
	failed bigint, run_time interval, idle_workers integer, last_take timestamptz, problem text)
AS 'MODULE_PATHNAME', 'scheduler_list_nodes' LANGUAGE C ROWS 100;
COMMENT ON FUNCTION scheduler._list_nodes IS 'the figures of the view node_activity';

CREATE OR REPLACE VIEW scheduler.node_activity WITH (security_invoker) AS
SELECT node_id, n.name AS node, n.state, coalesce(a.waiting, 0) AS waiting,
	   coalesce(a.running, 0) AS running, coalesce(a.blocked, 0) AS blocked,
	   coalesce(a.finished, 0) AS finished, coalesce(a.failed, 0) AS failed,
	   coalesce(a.run_time, '0') AS run_time, coalesce(a.idle_workers, 0) AS idle_workers,
	   a.last_take, a.problem
FROM scheduler.nodes n LEFT JOIN scheduler._list_nodes() a USING (node_id);
COMMENT ON VIEW scheduler.node_activity IS 'one row per node, with the work of all queries';
