--
-- Plans from the engines' own text.
--

CREATE OR REPLACE FUNCTION scheduler.import_plan(text text) RETURNS jsonb
AS 'MODULE_PATHNAME', 'scheduler_import_plan'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;

COMMENT ON FUNCTION scheduler.import_plan IS 'turns the EXPLAIN of StarRocks, Trino or Presto into a plan';
