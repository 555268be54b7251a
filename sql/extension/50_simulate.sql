
-- Simulation

CREATE OR REPLACE FUNCTION scheduler.simulate(workload jsonb, options jsonb DEFAULT '{}')
RETURNS TABLE (
    query_no integer, query text, fragment_id integer, instance_no integer,
    node_id bigint, node text, runner integer,
    scan_id integer, split_no bigint, shard_id bigint, path text,
    attempt integer, level integer,
    arrival_ms double precision, queued_ms double precision,
    start_ms double precision, end_ms double precision,
    bytes bigint, outcome text)
AS 'MODULE_PATHNAME', 'scheduler_simulate'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION scheduler.simulate(jsonb, jsonb)
IS 'runs a workload on a virtual clock: one row per quantum';

CREATE OR REPLACE FUNCTION scheduler.simulate_queries(workload jsonb, options jsonb DEFAULT '{}')
RETURNS TABLE (
    query_no integer, query text, state text,
    arrival_ms double precision, start_ms double precision,
    end_ms double precision, latency_ms double precision,
    run_ms double precision, quanta bigint, peak_splits bigint, error text)
AS 'MODULE_PATHNAME', 'scheduler_simulate_queries'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION scheduler.simulate_queries(jsonb, jsonb)
IS 'runs a workload on a virtual clock: one row per query';

CREATE OR REPLACE FUNCTION scheduler.simulate_trace(workload jsonb, options jsonb DEFAULT '{}')
RETURNS jsonb
AS 'MODULE_PATHNAME', 'scheduler_simulate_trace'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION scheduler.simulate_trace(jsonb, jsonb)
IS 'runs a workload on a virtual clock: a timeline in the Trace Event format';

CREATE OR REPLACE FUNCTION scheduler.simulate_worker(scenario jsonb)
RETURNS TABLE (
    split text, start_ms bigint, end_ms bigint,
    level integer, priority_ns bigint,
    level_after integer, priority_after_ns bigint, level_times_ns bigint[])
AS 'MODULE_PATHNAME', 'scheduler_simulate_worker'
LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION scheduler.simulate_worker(jsonb)
IS 'runs scripted splits through one node''s multilevel queue: one row per quantum';
