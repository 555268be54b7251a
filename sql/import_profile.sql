-- import_profile()
\i test/fixtures.sql
\i test/import_fixtures.sql
\i test/profile_fixtures.sql

CREATE FUNCTION pg_temp.measured(source text) RETURNS SETOF text LANGUAGE sql AS $$
	SELECT (SELECT string_agg(format('%s=%s', key, value), ' ') FROM json_each_text(to_json(p)) WHERE value IS NOT NULL)
	FROM import_profile(source) p
$$;
INSERT INTO nodes (node_id, name, host, port) VALUES (11, 'one', 'h1', 9060), (12, 'w0', NULL, NULL);

-- StarRocks merges instances and drivers, and gives tables by host.
SELECT $$Query:
  Summary:
     - Sql Statement: SELECT '
Fragment 9:
 X (plan_node_id=9):'
  Execution:
    Fragment 0:
       - BackendAddresses: h1:9060
       - InstanceNum: 1
      Pipeline (id=0):(Active: 1ms, % non-child: 0.00%)
        RESULT_SINK (plan_node_id=-1):
          CommonMetrics:
             - OperatorTotalTime: 1h2m
             - PullRowNum: 0
             - PushRowNum: 7
    Fragment 1:
       - BackendAddresses: h1:9060,h2:9060
       - InstanceNum: 2
      Pipeline (id=0):
         - TotalDegreeOfParallelism: 4
           - __MAX_OF_TotalDegreeOfParallelism: 2
        OLAP_SCAN (plan_node_id=3):
          CommonMetrics:
             - OperatorTotalTime: 5us
             - PullRowNum: 1.235M (1234567)
               - __MAX_OF_PullRowNum: 1.000M (1000001)
               - __MIN_OF_PullRowNum: 0
          UniqueMetrics:
             - Table: t
             - BytesRead: 1.500 KB
               - __MIN_OF_BytesRead: 0.00
             - ScanTime: 2s50ms
               - __MAX_OF_ScanTime: 1m1s
               - __MIN_OF_ScanTime: 1.5us
    PerTableScanStats:
       - ScanRows: 1.235M (1234567)
      Table: t:
         - ScanRows: 1.235M (1234567)
        Host: h2:9060:
           - ScanBytes: 1.000 KB
           - ScanRows: 1.000M (1000009)
$$ AS profile \gset
SELECT pg_temp.measured(:'profile');

SELECT form, ARRAY(SELECT pg_temp.measured(text)) = ARRAY(SELECT pg_temp.measured(:'profile')) FROM (VALUES
	('box', E'mysql> SELECT get_query_profile(''x'');\n+---+\n| get_query_profile(''x'') |\n+---+\n| '
		|| rtrim(:'profile', E'\n') || E' |\n+---+\n1 row in set (0.01 sec)'),
	('batch', E'get_query_profile(''x'')\n' || replace(:'profile', E'\n', '\n')),
	('vertical', E'*** 1. row ***\nget_query_profile(''x''): ' || :'profile'),
	('web page', replace(:'profile', ' ', E'\u00A0\u00A0')),
	('windows', E'\uFEFF' || replace(:'profile', E'\n', E'\r\n')),
	('unindented', regexp_replace(:'profile', '^ +', '', 'gn'))) v (form, text);

-- Unmerged, each instance has a heading, in either of two forms.
SELECT pg_temp.measured(E'Fragment 2:\nInstance a (host=TNetworkAddress(hostname:h2, port:9060)):\n'
	|| pg_temp.operator('PROJECT', 1, '5') || E'Instance b:\n - Address: h1:9060\n' || pg_temp.operator('PROJECT', 1, '6'));

-- Trino's text and JSON.
SELECT pg_temp.measured(pg_temp.analyzed('Window[]', '{1, 3}'));
SELECT pg_temp.measured(pg_temp.tasks('{1, 3}', '{2, 4}'));
SELECT import_plan(pg_temp.tasks('{1, 3}', '{2, 4}')) #> '{fragments,0}' @> '{"task_rows_mean": 2, "task_rows_stddev": 1}';

\set VERBOSITY terse
SELECT count(*) FROM import_profile(E'- Topology: {"nodes":[{"id":4,"name":"OLAP_SCAN"}]}\n' || pg_temp.operator('PROJECT', 1, '5'));
SELECT import_profile(pg_temp.operator('PROJECT', 1, '5x'));
SELECT import_profile(pg_temp.operator('PROJECT', 1, '1e30'));
SELECT import_profile(pg_temp.operator('PROJECT', 1, '12>'));
SELECT import_profile(:'profile' || :'profile');
SELECT import_profile(replace(pg_temp.analyzed('Window[]', '{1}'), '1.50m', 'long'));
SELECT import_profile(E'PLAN FRAGMENT 0\nPARTITION: RANDOM\n0:EMPTYSET');
SELECT import_profile(E'Summary:\n  -  Doris  Version:  2.1\nMergedProfile');
SELECT import_profile(E'Summary\n    QueryId: 1');
SELECT import_profile('');
SELECT import_plan(:'profile');
