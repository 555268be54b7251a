--
-- Live queries.  Their state is in the service, a background worker.
--

CREATE OR REPLACE FUNCTION scheduler.submit(plan jsonb, options jsonb DEFAULT '{}')
RETURNS uuid
AS 'MODULE_PATHNAME', 'scheduler_submit' LANGUAGE C;
COMMENT ON FUNCTION scheduler.submit IS 'start a query from a plan';

CREATE OR REPLACE FUNCTION scheduler.submit_items(keys text[], weights bigint[] DEFAULT NULL,
	options jsonb DEFAULT '{}')
RETURNS uuid
AS 'MODULE_PATHNAME', 'scheduler_submit_items' LANGUAGE C;
COMMENT ON FUNCTION scheduler.submit_items IS 'start a query from a list of jobs that any node can do';

CREATE OR REPLACE FUNCTION scheduler.add_splits(query_id uuid, scan_id integer, paths text[],
	bytes bigint[] DEFAULT NULL,
	buckets integer[] DEFAULT NULL,
	hosts text[] DEFAULT NULL,
	remote boolean DEFAULT NULL)
RETURNS integer
AS 'MODULE_PATHNAME', 'scheduler_add_splits' LANGUAGE C;
COMMENT ON FUNCTION scheduler.add_splits IS 'feed an open scan, and count the paths that were new';

CREATE OR REPLACE FUNCTION scheduler.no_more_splits(query_id uuid, scan_id integer)
RETURNS void
AS 'MODULE_PATHNAME', 'scheduler_no_more_splits' LANGUAGE C;
COMMENT ON FUNCTION scheduler.no_more_splits IS 'close an open scan';

CREATE OR REPLACE FUNCTION scheduler.wait_query(query_id uuid, timeout interval DEFAULT '1 minute')
RETURNS text
AS 'MODULE_PATHNAME', 'scheduler_wait_query' LANGUAGE C;
COMMENT ON FUNCTION scheduler.wait_query IS 'wait for a query to end, and return its state';

CREATE OR REPLACE FUNCTION scheduler.cancel_query(query_id uuid)
RETURNS boolean
AS 'MODULE_PATHNAME', 'scheduler_cancel_query' LANGUAGE C;
COMMENT ON FUNCTION scheduler.cancel_query IS 'end a query; false if it had ended already';

CREATE OR REPLACE FUNCTION scheduler.take(node text, max_leases integer DEFAULT 1, timeout interval DEFAULT '0')
RETURNS TABLE (lease_id bigint, query_id uuid, fragment_id integer, instance_no integer,
	scan_id integer, shard_id bigint, path text, attempt integer,
	expires_at timestamptz, inputs jsonb, outputs jsonb, payload jsonb,
	instance_id uuid, relation text, bucket integer, bytes bigint,
	"offset" bigint, task jsonb)
AS 'MODULE_PATHNAME', 'scheduler_take' LANGUAGE C ROWS 1;
COMMENT ON FUNCTION scheduler.take IS 'lease a node''s next work';

CREATE OR REPLACE FUNCTION scheduler.report_lease(lease_id bigint, outcome text, error text DEFAULT NULL,
	elapsed interval DEFAULT NULL,
	retry_after interval DEFAULT NULL)
RETURNS boolean
AS 'MODULE_PATHNAME', 'scheduler_report_lease' LANGUAGE C;
COMMENT ON FUNCTION scheduler.report_lease IS 'renew or give up a lease; false if it is no longer the caller''s';

CREATE OR REPLACE FUNCTION scheduler.report_leases(lease_ids bigint[], outcome text, error text DEFAULT NULL,
	elapsed interval DEFAULT NULL,
	retry_after interval DEFAULT NULL)
RETURNS boolean[]
AS 'MODULE_PATHNAME', 'scheduler_report_leases' LANGUAGE C;
COMMENT ON FUNCTION scheduler.report_leases IS 'report one outcome for several leases';

CREATE FUNCTION scheduler.finish_lease(lease_id bigint, output jsonb)
RETURNS boolean
AS 'MODULE_PATHNAME', 'scheduler_finish_lease' LANGUAGE C;
COMMENT ON FUNCTION scheduler.finish_lease IS 'finish a lease and say where its output is; true if this attempt is the accepted one';

CREATE FUNCTION scheduler.report_lost_input(lease_id bigint, instance_id uuid)
RETURNS boolean
AS 'MODULE_PATHNAME', 'scheduler_report_lost_input' LANGUAGE C;
COMMENT ON FUNCTION scheduler.report_lost_input IS 'give up a lease because a sender''s output cannot be read, and have that made again';

REVOKE ALL ON FUNCTION scheduler.finish_lease, scheduler.report_lost_input FROM PUBLIC;

CREATE OR REPLACE FUNCTION scheduler._announce_node_change()
RETURNS trigger
AS 'MODULE_PATHNAME', 'scheduler_announce_node_change' LANGUAGE C;
COMMENT ON FUNCTION scheduler._announce_node_change IS 'internal: has calls pass on the nodes and resource groups once this transaction ends';

-- Logical replication fires only row triggers, and TRUNCATE only the others.
CREATE OR REPLACE TRIGGER announce_change AFTER INSERT OR UPDATE OR DELETE ON scheduler.nodes
	FOR EACH ROW EXECUTE FUNCTION scheduler._announce_node_change();
COMMENT ON TRIGGER announce_change ON scheduler.nodes IS 'lets live queries react while every worker sleeps';

CREATE TRIGGER announce_truncate AFTER TRUNCATE ON scheduler.nodes
	EXECUTE FUNCTION scheduler._announce_node_change();
COMMENT ON TRIGGER announce_truncate ON scheduler.nodes IS 'lets live queries react while every worker sleeps';

ALTER TABLE scheduler.nodes ENABLE ALWAYS TRIGGER announce_change, ENABLE ALWAYS TRIGGER announce_truncate;
