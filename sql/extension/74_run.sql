--
-- Running queries and plans on PostgreSQL nodes.  What guards these functions
-- is USAGE on each foreign server and the caller's user mapping.
--

CREATE OR REPLACE FUNCTION scheduler.run(query text, options jsonb DEFAULT '{}', params text[] DEFAULT '{}')
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'scheduler_run' LANGUAGE c VOLATILE;

COMMENT ON FUNCTION scheduler.run IS 'runs a query on PostgreSQL nodes, once for each bucket of its {relations}, and returns all the rows';

CREATE FUNCTION scheduler.run_plan(plan jsonb, options jsonb DEFAULT '{}', params text[] DEFAULT '{}')
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'scheduler_run_plan' LANGUAGE c VOLATILE;

COMMENT ON FUNCTION scheduler.run_plan IS 'runs a plan whose fragments are SQL on PostgreSQL nodes, and returns its rows';

CREATE FUNCTION scheduler.bucket_of(relation text, VARIADIC key "any")
RETURNS integer
AS 'MODULE_PATHNAME', 'scheduler_bucket_of' LANGUAGE c STABLE;

COMMENT ON FUNCTION scheduler.bucket_of IS 'the bucket of a relation that holds the rows with this hash key';
