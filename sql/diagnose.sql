-- diagnose()
\i test/fixtures.sql
\i test/import_fixtures.sql
\i test/profile_fixtures.sql

CREATE FUNCTION pg_temp.found(source text, options jsonb DEFAULT '{}') RETURNS text
RETURN (SELECT coalesce(string_agg(concat_ws(' | ', fragment_id, relation, node, basis, cause, skew,
											 nullif(min_skew || '..' || max_skew, skew || '..' || skew)), E'\n'), 'none')
		FROM diagnose(source, options));

--
-- Predicted.  Skew is the busiest node's load over the mean.
--
CALL letter_nodes('ABC');
SELECT (plan_of(scan('t')) || '{"engine": "starrocks"}')::text AS plan \gset

CALL layout('t', 'A B C A B C', '{10,11,12,12,11,10}');
SELECT pg_temp.found(:'plan');
-- 80 of 100
CALL layout('t', 'ABC B C', '{80,10,10}');
SELECT pg_temp.found(:'plan', '{"policy": "balanced"}');
-- 18 of 32: the nodes have equally many, and only one tablet differs
CALL layout('t', repeat('A B C ', 6) || 'A B C', 12::bigint || array_fill(1::bigint, '{20}'));
SELECT pg_temp.found(:'plan');
-- two nodes of three, with half each
CALL layout('t', 'A B', '{10,10}');
SELECT pg_temp.found(:'plan');
SELECT detail, advice FROM diagnose(:'plan');
-- unless the scan is pruned to those buckets
SELECT pg_temp.found(plan_of(scan('t', '{"buckets": [0], "bucket_count": 2}'))::text);
-- 40 of 60
CALL layout('t', 'A A A A B C', '{10,10,10,10,10,10}');
SELECT pg_temp.found(:'plan');
-- 150 of 160, of which 90 cannot be divided
CALL layout('t', 'A A B', '{90,60,10}');
SELECT cause, skew, detail, advice FROM diagnose(:'plan');
-- 30 at half the speed, against 90 over 2.5
CALL layout('t', 'A B C', '{30,30,30}');
UPDATE nodes SET capacity = 0.5 WHERE name = 'B';
SELECT cause, node, skew, advice FROM diagnose(:'plan');
UPDATE nodes SET capacity = 1;

-- The engine deals one tablet of every three to each node, at random: the 30s may meet.
CALL layout('t', 'ABC ABC ABC ABC ABC ABC ABC ABC ABC', '{30,1,1,30,1,1,30,1,1}');
SELECT cause, skew, min_skew, max_skew FROM diagnose(:'plan', '{"seed": 1}');
SELECT pg_temp.found(:'plan', '{"policy": "balanced"}');

-- Worst first.  A small table is passed over, and of a missing one nothing is known.
CALL layout('t', 'A B', '{500,500}');
CALL layout('odd`name', 'A', '{900}');
CALL layout('small', 'A', '{9}');
SELECT relation, cause, skew, advice FROM diagnose((plan_of(exchange('gather', 1, 2, 3, 4),
	scan('absent'), scan('t'), scan('odd`name'), scan('small')) || '{"engine": "starrocks"}')::text);

-- A colocated join is judged by bucket: 160 of 200.
CALL layout('t', 'A B C', '{80,10,10}', 'g');
CALL layout('u', 'A B C', '{80,10,10}', 'g');
SELECT cause, skew, detail FROM diagnose(plan_of(joined('inner', 'colocate', scan('t'), scan('u')))::text);

--
-- Measured by StarRocks.
--
UPDATE nodes SET host = 'h' || node_id, port = 9060;
CREATE FUNCTION pg_temp.scanned(drivers integer, rows text, stored text, tablets text, times text DEFAULT NULL) RETURNS text
RETURN pg_temp.merged(1, 3, drivers) || pg_temp.operator('OLAP_SCAN', 0, rows,
	E' - Table: t\n' || pg_temp.counter('RawRowsRead', stored) || pg_temp.counter('TabletCount', tablets)
	|| pg_temp.counter('ScanTime', times));

CREATE FUNCTION pg_temp.hosts(rows text[], stored text[]) RETURNS text
RETURN (SELECT E'PerTableScanStats:\nTable: t:\n'
			   || string_agg(format(E'Host: h%s:9060:\n- ScanRows: %s\n- RawScanRows: %s\n', n, r, s), '')
		FROM unnest(rows, stored) WITH ORDINALITY h (r, s, n));

SELECT what, pg_temp.found(profile) FROM (VALUES
	('even', pg_temp.scanned(3, '30M 11M 9M', '30M 11M 9M', '3 1 1', '2s 2s100ms 1s900ms')),
	('tiny', pg_temp.scanned(3, '100 80 10', '100 80 10', '3 1 1')),
	('one tablet', pg_temp.scanned(3, '30M 24M 3M', '30M 24M 3M', '3 1 1')),
	('behind a filter', pg_temp.scanned(3, '30 10 10', '30M 24M 3M', '3 1 1')),
	('idle drivers', pg_temp.scanned(12, '30M 10M 0', '30M 10M 10M', '3 1 1')),
	('8 of 12 tablets', pg_temp.scanned(3, '12M 8M 2M', '12M 1M 1M', '12 8 2')),
	('filter', pg_temp.scanned(3, '3M 3M 0', '30M 10M 10M', '3 1 1')),
	('one node''s drivers', pg_temp.scanned(12, '12M 1M 1M', NULL, '12 4 4', '4s 10s 1s')),
	('one driver', pg_temp.scanned(12, '12M 1M 1M', NULL, '12 4 4', '2s 13s 1s')),
	('by host', pg_temp.scanned(12, '12M 1M 1M', NULL, '12 8 2') || pg_temp.hosts('{2M,8M,2M}', '{2M,8M,2M}')),
	('by instance', 'Fragment 1:' || (SELECT string_agg(format(E'\nInstance %s:\n - Address: h%1$s:9060\n%s', i,
		pg_temp.operator('PROJECT', 0, '1M', pg_temp.counter('OperatorTotalTime', i * i * i || 's'))), '')
		FROM generate_series(1, 3) i))) v (what, profile);

SELECT what, pg_temp.found(profile) FROM (VALUES
	('4 like tablets', pg_temp.scanned(3, '40M 20M 10M', '40M 20M 10M', '4 2 1')),
	('tablets that drivers share', pg_temp.scanned(48, '96M 5M 500K', '96M 2M 0', '3 1 1')),
	('the same, by host', pg_temp.scanned(48, '96M 5M 500K', '96M 2M 0', '3 1 1') || pg_temp.hosts('{8M,80M,8M}', '{8M,80M,8M}')),
	('by host, behind a filter', pg_temp.scanned(48, '48 1 1', '96M 2M 0', '3 1 1') || pg_temp.hosts('{16,16,16}', '{8M,80M,8M}')),
	('a filter, by host', pg_temp.scanned(48, '96M 5M 500K', '240M 2M 0', '3 1 1') || pg_temp.hosts('{8M,80M,8M}', '{80M,80M,80M}')),
	('slow, with a few more rows', pg_temp.scanned(3, '30M 13M 8M', NULL, '12 4 4', '8s 20s 2s')),
	('slow for its rows', pg_temp.scanned(3, '30M 14M 8M', NULL, '12 4 4', '10s 16s 7s')),
	('all on one of 3 nodes', pg_temp.merged(0, 3, 12) || pg_temp.operator('OLAP_SCAN', 1, '3', E' - TabletCount: 3\n')
		|| pg_temp.merged(1, 1, 4) || pg_temp.operator('OLAP_SCAN', 0, '12M 3M 3M', E' - TabletCount: 12\n')),
	('the others may only compute', pg_temp.merged(0, 3, 12) || pg_temp.operator('PROJECT', 1, '3') || pg_temp.merged(1, 1, 4)
		|| pg_temp.operator('OLAP_SCAN', 0, '12M 3M 3M', E' - TabletCount: 12\n')),
	('gathered in one driver', pg_temp.merged(0, 1, 1) || pg_temp.operator('EXCHANGE_SOURCE', 1, '96M', pg_temp.counter('PullRowNum', '96M 96M 96M'))
		|| pg_temp.scanned(48, '96M 9M 1M', '96M 9M 1M', '48 16 16'))) v (what, profile);

-- Files are counted as tablets too, but only a shared-data cluster's are.
SELECT source, cause, advice FROM unnest('{HiveDataSource,LakeDataSource}'::text[]) source,
	diagnose(replace(pg_temp.scanned(3, '30M 24M 3M', '30M 24M 3M', '3 1 1'), 'OLAP_', 'CONNECTOR_')
			 || ' - DataSourceType: ' || source);

CREATE FUNCTION pg_temp.shuffled(consumer text, partitioning text) RETURNS text
RETURN pg_temp.merged(0, 3, 3) || consumer || pg_temp.operator('EXCHANGE_SOURCE', 2, '10M 9M 0')
	|| pg_temp.merged(1, 3, 3) || pg_temp.operator('EXCHANGE_SINK', 2, '0', ' - PartType: ' || partitioning || E'\n');

SELECT what, cause, skew, detail FROM (VALUES
	('join', pg_temp.shuffled(pg_temp.operator('HASH_JOIN_PROBE', 3, '0', E' - DistributionMode: PARTITIONED\n'), 'HASH_PARTITIONED')),
	('grouping', pg_temp.shuffled(pg_temp.operator('AGGREGATE_BLOCKING_SINK', 3, '0', E' - GroupingKeys: 1: k\n'), 'HASH_PARTITIONED')),
	('gather', pg_temp.shuffled('', 'UNPARTITIONED')),
	('many matches', pg_temp.merged(0, 3, 3) || pg_temp.operator('HASH_JOIN_PROBE', 3, '50M 48M 1M',
		E' - DistributionMode: BROADCAST\n' || pg_temp.counter('PushRowNum', '3M 1M 1M')))) v (what, profile)
LEFT JOIN diagnose(profile) ON true;

-- A hot key counts beside a larger scan if it takes time, and is not held to a whole host's rows.
SELECT what, pg_temp.found(profile) FROM (VALUES
	('quick', pg_temp.shuffled('', 'HASH_PARTITIONED') || pg_temp.operator('OLAP_SCAN', 0, '3B 1B 1B')),
	('slow', pg_temp.shuffled(pg_temp.operator('HASH_JOIN_PROBE', 3, '10M 9M 0', E' - DistributionMode: PARTITIONED\n'
		|| pg_temp.counter('OperatorTotalTime', '10s 28s 1s')), 'HASH_PARTITIONED') || pg_temp.operator('OLAP_SCAN', 0, '3B 1B 1B')),
	('hosts', pg_temp.shuffled('', 'HASH_PARTITIONED') || replace(pg_temp.scanned(48, '480M 10M 10M', NULL, '48 16 16'), 'Fragment 1', 'Fragment 2')
		|| pg_temp.hosts('{160M,160M,160M}', '{160M,160M,160M}'))) v (what, profile);

-- Unmerged, where one of 12 drivers has 4 of 15 million rows, and its node only 7.
SELECT pg_temp.found('Fragment 0:' || string_agg(format(E'\nInstance %s:\n - Address: h%1$s:9060\n', i)
	|| repeat(pg_temp.operator('EXCHANGE_SOURCE', 2, '1M'), 3)
	|| pg_temp.operator('EXCHANGE_SOURCE', 2, CASE i WHEN 2 THEN '4M' ELSE '1M' END), '')
	|| E'Fragment 1:\n' || pg_temp.operator('EXCHANGE_SINK', 2, '0', ' - PartType: HASH_PARTITIONED'))
FROM generate_series(1, 3) i;

--
-- Measured by Trino.  A deviation only bounds the largest task: here 2.4, and then 6.67.
--
SELECT cause, skew, max_skew, detail, advice
FROM diagnose(pg_temp.analyzed('InnerJoin[distribution = PARTITIONED]', '{8000000, 1000000, 1000000}'));
SELECT pg_temp.found(pg_temp.analyzed('Window[]', 7000000::bigint || array_fill(1000000::bigint, '{119}')));
SELECT pg_temp.found(pg_temp.analyzed('Window[]', '{1100000, 1000000, 900000}'));
-- Presto sets thousands apart.
SELECT pg_temp.found(regexp_replace(pg_temp.analyzed('Window[]', '{8000000, 1000000, 1000000}'), '(?<=\d)(?=(\d{3})+\M)', ',', 'g'));
-- A line that was wrapped, or an operator with no heading, does not pass for even.
SELECT pg_temp.found(replace(pg_temp.analyzed('Window[]', '{8000000, 1000000, 1000000}'), 'dev.: 32', E'dev.: 32\n'));
SELECT pg_temp.found(pg_temp.operator('OLAP_SCAN', 0, '30M 24M 3M'));
-- One task of 100 with thrice the rows hardly shows in the deviation, but Trino remarks on it.
SELECT pg_temp.found(analyzed), pg_temp.found(regexp_replace(analyzed, 'Output layout',
	E'Amount of input data processed by the workers for this stage might be skewed\n    Output layout'))
FROM pg_temp.analyzed('Window[]', 3000000::bigint || array_fill(1000000::bigint, '{99}')) analyzed;
SELECT pg_temp.found(pg_temp.tasks('{1000000, 8000000, 1000000}', '{1, 8, 1}'));
SELECT pg_temp.found(pg_temp.tasks('{1000000, 1000000, 1000000}', '{2, 2, 8}'));
SELECT pg_temp.found(pg_temp.tasks('{1000000, 1000000, 1000000}', '{2, 2, 3}'));

-- A join's task that is slow because it makes 8 of 10 million rows has a hot key, not a slow node.
SELECT pg_temp.found(pg_temp.join_tasks('{1000000, 1000000, 8000000}', '{2, 2, 8}'));
SELECT pg_temp.found(pg_temp.join_tasks('{1000000, 1000000, 1000000}', '{2, 2, 8}'));
