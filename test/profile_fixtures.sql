-- Short ways to write the engines' profiles.
\set ECHO none

-- counter('PullRowNum', '9 7 1') gives the value, then its maximum and minimum.
CREATE FUNCTION pg_temp.counter(name text, figures text) RETURNS text
RETURN (SELECT coalesce(string_agg(format(E'  - %s%s: %s\n', (ARRAY['', '__MAX_OF_', '__MIN_OF_'])[n], name, figure), ''), '')
		FROM string_to_table(figures, ' ') WITH ORDINALITY f (figure, n));

CREATE FUNCTION pg_temp.operator(name text, id integer, pulled text, more text DEFAULT '') RETURNS text
RETURN format(E'%s (plan_node_id=%s):\n CommonMetrics:\n%s UniqueMetrics:\n%s',
			  name, id, pg_temp.counter('PullRowNum', pulled), more);

-- A merged fragment's heading, on backends h1, h2 and so on.
CREATE FUNCTION pg_temp.merged(id integer, instances integer, drivers integer) RETURNS text
RETURN format(E'Fragment %s:\n - BackendAddresses: %s\n - InstanceNum: %s\nPipeline (id=0):\n - TotalDegreeOfParallelism: %s\n',
			  id, (SELECT string_agg(format('h%s:9060', i), ',') FROM generate_series(1, instances) i), instances, drivers);

-- Trino's EXPLAIN ANALYZE of an operator over one or two shuffles, whose tasks got these rows.
CREATE FUNCTION pg_temp.analyzed(operator text, tasks bigint[]) RETURNS text
RETURN (SELECT format($$Fragment 1 [HASH]
    CPU: 1.50m, Scheduled: 2.00m, Blocked 1.00s (Input: 1.00s, Output: 0.00ns), Input: %s rows (1.5kB); per task: avg.: %s std.dev.: %s, Output: 1 row (9B)
    Output layout: [k]
    Output partitioning: SINGLE []
    %s
    │   CPU: 3.00ms (1.00%%), Scheduled: 4.00ms (1.00%%), Blocked: 0.00ns (0.00%%), Output: 1 row (9B)
    │   Input avg.: 8.00 rows, Input std.dev.: 50.00%%
%s    └─ RemoteSource[sourceFragmentIds = [2]]
Fragment 2 [SOURCE]
    Output layout: [k]
    Output partitioning: HASH [k]
    TableScan[table = c:s:t]
%s$$, sum(n), round(avg(n), 2), round(stddev_pop(n), 2), operator,
	CASE WHEN operator ~ 'Join' THEN E'    ├─ RemoteSource[sourceFragmentIds = [3]]\n' END,
	CASE WHEN operator ~ 'Join'
		 THEN E'Fragment 3 [SOURCE]\n    Output layout: [k]\n    Output partitioning: HASH [k]\n    TableScan[table = c:s:u]\n' END)
		FROM unnest(tasks) n);

-- Trino's JSON of a scan, whose tasks on w0, w1 and so on got these rows and took these seconds.
CREATE FUNCTION pg_temp.tasks(rows bigint[], seconds integer[]) RETURNS text
RETURN (SELECT format($${"queryId": "q", "outputStage": {"state": "FINISHED", "plan": {"id": "0",
	"partitioning": {"connectorHandle": {"partitioning": "SOURCE"}},
	"outputPartitioningScheme": {"partitioning": {"handle": {"connectorHandle": {"partitioning": "SINGLE"}}}},
	"root": {"@type": "tablescan", "id": "7", "table": {"catalogHandle": "c", "connectorHandle": {"schemaName": "s", "tableName": "t"}}}},
	"stageStats": {"operatorSummaries": [{"planNodeId": "7", "operatorType": "TableScanOperator", "totalDrivers": 2,
		"inputPositions": 4, "sumSquaredInputPositions": 10.0, "outputPositions": 4, "getOutputWall": "2.00ms", "finishWall": "500.00us"}]},
	"tasks": [%s]}}$$, string_agg(format($${"taskStatus": {"taskId": "q.0.%s.0", "nodeId": "w%1$s", "self": "http://h%1$s:80/v1/task"},
		"stats": {"processedInputPositions": %s, "processedInputDataSize": "2kB", "totalScheduledTime": "%s.00s"}}$$, n - 1, r, s), ','))
		FROM unnest(rows, seconds) WITH ORDINALITY t (r, s, n));

-- The same of a join of two shuffles, whose tasks each got a million rows and made these.
CREATE FUNCTION pg_temp.join_tasks(rows bigint[], seconds integer[]) RETURNS text
BEGIN ATOMIC
	SELECT jsonb_build_object('queryId', 'q', 'outputStage', stage - 'stageStats' || jsonb_build_object(
		'plan', stage -> 'plan' || $${"partitioning": {"connectorHandle": {"partitioning": "FIXED", "function": "HASH"}},
			"root": {"@type": "join", "id": "1", "type": "INNER", "distributionType": "PARTITIONED",
					 "left": {"@type": "remoteSource", "id": "2", "sourceFragmentIds": ["1"]},
					 "right": {"@type": "remoteSource", "id": "3", "sourceFragmentIds": ["2"]}}}$$,
		'subStages', (SELECT jsonb_agg(jsonb_build_object('plan', stage -> 'plan' || jsonb_build_object('id', id::text,
			'outputPartitioningScheme', '{"partitioning": {"handle": {"connectorHandle": {"partitioning": "FIXED", "function": "HASH"}}}}'::jsonb)))
			FROM generate_series(1, 2) id)))::text
	FROM (SELECT replace(pg_temp.tasks(rows, seconds), '"processedInputPositions"',
						 '"processedInputPositions": 1000000, "outputPositions"')::jsonb -> 'outputStage') s (stage);
END;
\set ECHO all
