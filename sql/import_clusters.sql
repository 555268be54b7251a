-- Clusters as they are in use: partitioned, shared-data, half repaired, or Doris.
\i test/fixtures.sql
\i test/import_fixtures.sql

CREATE FUNCTION pg_temp.olap(id integer, name text, partitions text, tablets text, list text) RETURNS text
RETURN format(E'%s:OlapScanNode\nTABLE: %s\npartitions=%s\ntabletRatio=%s\ntabletList=%s\ncardinality=1\n',
			  id, name, partitions, tablets, list);
CREATE FUNCTION pg_temp.text(body text) RETURNS text RETURN E'PLAN FRAGMENT 0\nPARTITION: RANDOM\n' || body;
CREATE FUNCTION pg_temp.reads(body text, options jsonb DEFAULT '{}') RETURNS text
RETURN (SELECT string_agg(format('%s@%s', shard_id, node), ' ' ORDER BY shard_id)
		FROM splits(import_plan(pg_temp.text(body)), options));
CREATE TEMP VIEW stored AS
SELECT string_agg(concat(shard_id, '@', node, CASE WHEN NOT healthy THEN '!' END), ' ' ORDER BY shard_id, node)
FROM shard_placements WHERE relation = 't';
SELECT import_nodes(E'BackendId,IP,Alive\n1,a,true\n2,b,true');

-- Set operations over two scans meet by bucket; a plain UNION ALL need not.
SELECT import_shards('l', E'TabletId,BackendId\n10,1\n11,2', 2), import_shards('r', E'TabletId,BackendId\n20,1\n21,2', colocate_with => 'l');
SELECT above, bucket_count
FROM (VALUES ('2:INTERSECT'), ('2:EXCEPT'), (E'3:AGGREGATE (merge finalize)\n2:UNION'), ('2:UNION')) v (above),
	 fragments(import_plan(pg_temp.text(above || E'\n|----' || replace(pg_temp.olap(1, 'r', '1/1', '2/2', '20,21'), E'\n', E'\n|  ')
										|| E'\n' || pg_temp.olap(0, 'l', '1/1', '2/2', '10,11'))));

-- Three unnamed partitions of 11, 12 and 11 tablets: a whole one is the run that its first tablet starts.
SELECT import_shards('t', E'TabletId,BackendId\n' || string_agg(id || ',1', E'\n'))
FROM (SELECT generate_series(100, 110) UNION SELECT generate_series(200, 211) UNION SELECT generate_series(300, 310)) i (id);
SELECT pg_temp.reads(pg_temp.olap(0, 't', '1/3', '12/12', '200,201,202,203,204,205,206,207,208,209 ...'));
-- Four partitions of six buckets: ten tablets settle four buckets of three of them.
SELECT import_shards('t', E'TabletId,BackendId\n' || string_agg(100 * p + b || ',1', E'\n'), 6)
FROM generate_series(1, 4) p, generate_series(0, 5) b;
SELECT pg_temp.reads(pg_temp.olap(0, 't', '3/4', '12/18', '100,101,103,105,300,301,303,305,400,401 ...'));
-- A catalog with tablets to spare, as of a rollup, is narrowed to those listed.
SELECT pg_temp.reads(pg_temp.olap(0, 't', '1/1', '2/2', '300,301'));

-- Buckets that the plan contradicts matter only if it reads by bucket.
SELECT E'1:HASH JOIN\n|  join op: INNER JOIN (COLOCATE)\n|----2:EMPTYSET\n' AS by_bucket \gset
SELECT pg_temp.reads(pg_temp.olap(0, 't', '1/4', '3/3', '100,101,102'));
SELECT pg_temp.reads(:'by_bucket' || pg_temp.olap(0, 't', '1/4', '3/3', '100,101,102'));
SELECT pg_temp.reads(:'by_bucket' || pg_temp.olap(0, 't', '1/4', '6/6', '103,104,105,200,201,202'));

-- The table was reloaded.
SELECT pg_temp.reads(pg_temp.olap(0, 'l', '1/1', '2/2', '50,51'));

-- Files are not the tablets of the same name.
SELECT E'0:PaimonScanNode\nTABLE: l\npartitions=1/1\ncardinality=1' AS files \gset
SELECT pg_temp.reads(:'files');
SELECT add_relation('lake', 1, external => true) > 0;
SELECT count(*) FROM splits(import_plan(pg_temp.text(replace(:'files', ': l', ': lake'))));

-- Writers, and the split sink of a skew join.
SELECT sink, import_plan(pg_temp.text(sink || E'\n0:EMPTYSET')) #>> '{fragments,0,sink}'
FROM unnest('{Hive TABLE SINK,TABLE FUNCTION TABLE SINK,ICEBERG DELETE SINK,RESULT SINK}'::text[]) sink;
SELECT exchange_id, type, senders FROM exchanges(import_plan($$PLAN FRAGMENT 0
  PARTITION: HYBRID_HASH_PARTITIONED
  3:UNION
  |----2:EXCHANGE
  1:EXCHANGE
PLAN FRAGMENT 1
  PARTITION: RANDOM
  SplitCastDataSink
  STREAM DATA SINK
    EXCHANGE ID: 01
    HASH_PARTITIONED: 1: k
  1: k NOT IN (5)
  STREAM DATA SINK
    EXCHANGE ID: 02
    RANDOM
  1: k IN (5)
$$ || pg_temp.olap(0, 'l', '1/1', '2/2', '10,11')));

-- A query dump holds a plan, and mycli has its own vertical form.
SELECT pg_temp.text(pg_temp.olap(0, 'l', '1/1', '1/2', '11')) AS plan \gset
SELECT import_plan('| ' || json_build_object('statement', 'SELECT 1', 'explain_info', :'plan') || ' |') = import_plan(:'plan'),
	   import_plan(regexp_replace(:'plan', '([^\n]*)\n', E'***[ 1. row ]***\nExplain String | \\1\n', 'g')) = import_plan(:'plan');
SELECT import_nodes(E'MySQL me@host:(none)> SHOW BACKENDS\\G\n***[ 1. row ]***\nBackendId | 1\nIP | a\nAlive | true\n'
					'***[ 2. row ]***\nBackendId | 2\nIP | b\nAlive | true\n2 rows in set\nTime: 0.001s');

-- A pager cuts lines, with a mark or without.  Doris' plans are not StarRocks'.
\set VERBOSITY terse
SELECT import_plan(regexp_replace(:'plan', '([^\n]*)\n', E'| \\1 >\n', 'g'));
SELECT import_shards('t', E'| TabletId | BackendId | DataSize\n| 1 | 1 | 12');
SELECT import_nodes(E'BackendId: 1\nIP: a\nAlive: true\nStatus: {"isQueryDis>');
SELECT import_plan(replace(:'plan', ':Olap', ':VOlap'));
SELECT import_plan(replace(:'plan', 'TABLE: l', 'TABLE: db.l(l), PREAGGREGATION: ON'));

-- Replicas that lag, leave or are being cloned serve no queries; 7 and 8 are a schema change's.
SELECT import_shards('t', $$TabletId,BackendId,Version,DataSize,State
1,1,9,5B,NORMAL
1,2,8,5B,NORMAL
2,1,9,5B,SCHEMA_CHANGE
2,2,9,5B,DECOMMISSION
3,1,9,5B,NORMAL
3,2,-1,-1.000 B,CLONE
7,1,1,0B,ALTER
8,1,1,0B,ALTER
8,2,-1,-1B,CLONE$$, 3);
TABLE stored;
SELECT import_shards('t', E'TabletId,BackendId,State,Status\n1,1,NORMAL,OK\n1,2,DECOMMISSION,OK');
TABLE stored;

-- be_tablets tells partitions apart, whatever their bucket counts.
SELECT $$BE_ID,TABLE_ID,PARTITION_ID,TABLET_ID,NUM_ROW,DATA_SIZE,STATE
2,5,70,4,1,40,RUNNING
1,5,60,2,1,20,RUNNING
1,5,70,3,1,30,STOPPED
1,5,60,1,1,10,RUNNING
1,5,70,5,1,50,RUNNING
1,5,70,9,0,0,NOTREADY$$ AS listing \gset
SELECT import_shards('t', :'listing', 2);
SELECT shard_id, partition_name, bucket, s.bucket_count, bytes FROM shards s JOIN relations USING (relation_id)
WHERE name = 't' ORDER BY 1;
TABLE stored;
SELECT import_shards('t', :'listing', 4);
SELECT import_shards('t', :'listing', colocate_with => 'l');
SELECT import_shards('t', :'listing', partition_name => 'jan');
SELECT import_shards('t', :'listing' || E'\n1,6,80,20,0,0,RUNNING');

-- Doris' listings: sizes in two columns, and a backend's role, tag and switch.
SELECT import_shards('t', E'TabletId,BackendId,LocalDataSize,RemoteDataSize\n1,1,100,23');
SELECT bytes FROM shard_placements WHERE relation = 't';
SELECT $$BackendId|Host|Alive|Tag|Status|NodeRole
1|a|true|{"location" : "hot"}|{"isQueryDisabled":true}|mix
2|b|true|{"location" : "cold"}|{"isQueryDisabled":false}|computation$$ AS listing \gset
UPDATE nodes SET labels = '{mine}';
SELECT import_nodes(:'listing');
SELECT name, role, state, labels FROM nodes ORDER BY 1;
SELECT import_nodes(replace(replace(:'listing', ':true', ':false'), 'hot', 'warm'));
SELECT name, role, state, labels FROM nodes ORDER BY 1;

-- Shared data: nodes only cache tablets, and a query keeps to one warehouse.
TRUNCATE nodes, relations, shards, replicas;
SELECT import_nodes(E'ComputeNodeId,IP,Alive,WarehouseName\n1,a,true,default_warehouse\n2,b,true,default_warehouse\n3,c,true,night');
SELECT import_shards('t', E'TabletId,BackendId\n1,[2]\n2,[2]\n3,[1]', 3);
SELECT import_shards('u', E'BE_ID,TABLET_ID\n1,9');
SELECT name, external FROM relations ORDER BY 1;
SELECT count(*) FROM problems;
SET scheduler.policy = starrocks;
SELECT pg_temp.olap(0, 't', '1/1', '3/3', '1,2,3') AS scan \gset
SELECT pg_temp.reads(:'scan'), pg_temp.reads(:'by_bucket' || :'scan');
SELECT pg_temp.reads(:'scan', '{"exclude": ["2"]}');
SELECT pg_temp.reads(:'scan', '{"labels": ["warehouse:night"]}');
SELECT pg_temp.reads(replace(:'files', ': l', ': t'));
