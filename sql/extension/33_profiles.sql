--
-- What an engine measured of a query, and where the query is skewed.
--

CREATE FUNCTION scheduler.import_profile(text text)
RETURNS TABLE (
	fragment_id integer, instance_no integer, node_id bigint, node text, host text, port integer,
	operator_id integer, operator text, relation text, instance_count integer, driver_count integer,
	rows bigint, min_rows bigint, max_rows bigint, bytes bigint, min_bytes bigint, max_bytes bigint,
	time_ms double precision, min_time_ms double precision, max_time_ms double precision,
	cpu_ms double precision, mean_rows double precision, stddev_rows double precision)
AS 'MODULE_PATHNAME', 'scheduler_import_profile'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED ROWS 100;

COMMENT ON FUNCTION scheduler.import_profile IS 'the rows, bytes and times in a profile of StarRocks, Trino or Presto';

CREATE FUNCTION scheduler.diagnose(text text, options jsonb DEFAULT '{}')
RETURNS TABLE (
	fragment_id integer, operator_id integer, relation text, node text,
	skew double precision, min_skew double precision, max_skew double precision,
	basis text, cause text, detail text, advice text)
AS 'MODULE_PATHNAME', 'scheduler_diagnose'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED ROWS 5;

COMMENT ON FUNCTION scheduler.diagnose IS 'the skew in a plan or a profile, worst first, with its cause and a remedy';
