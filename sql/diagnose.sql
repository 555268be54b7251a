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
	('by host', pg_temp.scanned(12, '12M 1M 1M', NULL, '12 8 2') || E'PerTableScanStats:\nTable: t:\n'
		'Host: h1:9060:\n- ScanRows: 2M\nHost: h2:9060:\n- ScanRows: 8M\nHost: h3:9060:\n- ScanRows: 2M'),
	('by instance', 'Fragment 1:' || (SELECT string_agg(format(E'\nInstance %s:\n - Address: h%1$s:9060\n%s', i,
		pg_temp.operator('PROJECT', 0, '1M', pg_temp.counter('OperatorTotalTime', i * i * i || 's'))), '')
		FROM generate_series(1, 3) i))) v (what, profile);

CREATE FUNCTION pg_temp.shuffled(consumer text, partitioning text) RETURNS text
RETURN pg_temp.merged(0, 3, 3) || consumer || pg_temp.operator('EXCHANGE_SOURCE', 2, '10M 9M 0')
	|| pg_temp.merged(1, 3, 3) || pg_temp.operator('EXCHANGE_SINK', 2, '0', ' - PartType: ' || partitioning);

SELECT what, cause, skew, detail FROM (VALUES
	('join', pg_temp.shuffled(pg_temp.operator('HASH_JOIN_PROBE', 3, '0', E' - DistributionMode: PARTITIONED\n'), 'HASH_PARTITIONED')),
	('grouping', pg_temp.shuffled(pg_temp.operator('AGGREGATE_BLOCKING_SINK', 3, '0', E' - GroupingKeys: 1: k\n'), 'HASH_PARTITIONED')),
	('gather', pg_temp.shuffled('', 'UNPARTITIONED')),
	('many matches', pg_temp.merged(0, 3, 3) || pg_temp.operator('HASH_JOIN_PROBE', 3, '50M 48M 1M',
		E' - DistributionMode: BROADCAST\n' || pg_temp.counter('PushRowNum', '3M 1M 1M')))) v (what, profile)
LEFT JOIN diagnose(profile) ON true;

--
-- Measured by Trino.  A deviation only bounds the largest task: here 2.4, and then 6.67.
--
SELECT cause, skew, max_skew, detail, advice
FROM diagnose(pg_temp.analyzed('InnerJoin[distribution = PARTITIONED]', '{8000000, 1000000, 1000000}'));
SELECT pg_temp.found(pg_temp.analyzed('Window[]', 7000000::bigint || array_fill(1000000::bigint, '{119}')));
SELECT pg_temp.found(pg_temp.analyzed('Window[]', '{1100000, 1000000, 900000}'));
SELECT pg_temp.found(pg_temp.tasks('{1000000, 8000000, 1000000}', '{1, 8, 1}'));
SELECT pg_temp.found(pg_temp.tasks('{1000000, 1000000, 1000000}', '{2, 2, 8}'));
SELECT pg_temp.found(pg_temp.tasks('{1000000, 1000000, 1000000}', '{2, 2, 3}'));
