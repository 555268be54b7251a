-- Scheduling a plan.  Each function computes the same schedule, so their rows join.

CREATE OR REPLACE FUNCTION scheduler.fragments(plan jsonb, options jsonb DEFAULT '{}')
RETURNS TABLE (
	fragment_id integer, partitioning text, method text, instance_count integer,
	dop integer, wave integer, phase integer, buffer_type text,
	buffer_count integer, bucket_count integer, payload jsonb)
AS 'MODULE_PATHNAME', 'scheduler_fragments'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED ROWS 10;
COMMENT ON FUNCTION scheduler.fragments IS
	'each fragment of a plan: how it was placed, and when it starts';

CREATE OR REPLACE FUNCTION scheduler.instances(plan jsonb, options jsonb DEFAULT '{}')
RETURNS TABLE (
	fragment_id integer, instance_no integer, instance_id uuid, node_id bigint,
	node text, host text, port integer, dop integer, buckets integer[],
	shard_ids bigint[], split_count integer, bytes bigint)
AS 'MODULE_PATHNAME', 'scheduler_instances'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED ROWS 100;
COMMENT ON FUNCTION scheduler.instances IS
	'each instance of a plan''s fragments: its node, and what it reads';

CREATE OR REPLACE FUNCTION scheduler.splits(plan jsonb, options jsonb DEFAULT '{}')
RETURNS TABLE (
	fragment_id integer, instance_no integer, node_id bigint, node text,
	scan_id integer, relation text, shard_id bigint, bucket integer, path text,
	bytes bigint, driver integer, is_local boolean, partition_name text,
	"offset" bigint)
AS 'MODULE_PATHNAME', 'scheduler_splits'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED ROWS 1000;
COMMENT ON FUNCTION scheduler.splits IS
	'each split that a plan reads, with the instance that reads it';

CREATE OR REPLACE FUNCTION scheduler.exchanges(plan jsonb, options jsonb DEFAULT '{}')
RETURNS TABLE (
	fragment_id integer, exchange_id integer, type text, senders integer,
	dop integer)
AS 'MODULE_PATHNAME', 'scheduler_exchanges'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED ROWS 10;
COMMENT ON FUNCTION scheduler.exchanges IS
	'each exchange of a plan, with the number of senders that it waits for';

CREATE OR REPLACE FUNCTION scheduler.destinations(plan jsonb, options jsonb DEFAULT '{}')
RETURNS TABLE (
	fragment_id integer, from_instance_no integer, exchange_id integer,
	ordinal integer, to_fragment_id integer, to_instance_no integer,
	to_instance_id uuid, node_id bigint, host text, exchange_port integer,
	driver integer)
AS 'MODULE_PATHNAME', 'scheduler_destinations'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED ROWS 100;
COMMENT ON FUNCTION scheduler.destinations IS
	'where each fragment of a plan sends its rows';

CREATE OR REPLACE FUNCTION scheduler.node_loads(plan jsonb, options jsonb DEFAULT '{}')
RETURNS TABLE (
	node_id bigint, node text, instance_count integer, split_count bigint,
	bytes bigint, load double precision, lower_bound double precision)
AS 'MODULE_PATHNAME', 'scheduler_node_loads'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED ROWS 100;
COMMENT ON FUNCTION scheduler.node_loads IS
	'each eligible node''s share of a plan, beside the least that the busiest can have';

CREATE OR REPLACE FUNCTION scheduler.schedule(plan jsonb, options jsonb DEFAULT '{}')
RETURNS jsonb
AS 'MODULE_PATHNAME', 'scheduler_schedule'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION scheduler.schedule IS
	'a plan''s whole schedule as one document, for an engine to deploy from';

CREATE OR REPLACE FUNCTION scheduler.explain(plan jsonb, options jsonb DEFAULT '{}', format text DEFAULT 'text')
RETURNS text
AS 'MODULE_PATHNAME', 'scheduler_explain'
LANGUAGE C STABLE STRICT PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION scheduler.explain IS
	'a plan''s schedule for people to read, in the format text, starrocks or dot';

