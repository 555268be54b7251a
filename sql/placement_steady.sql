-- Work stays where it is unless it has reason to move.
\i test/fixtures.sql
\pset format unaligned
\pset tuples_only on

CREATE PROCEDURE pg_temp.numbered_nodes(count int) LANGUAGE sql AS $$
	TRUNCATE nodes, relations, shards, replicas;
	INSERT INTO nodes (node_id, name) SELECT i, 'n' || i FROM generate_series(1, count) AS i;
$$;

-- A bucket leaves the home that route() gives it only if that is too full.
-- Where replicas limit the choice, it may have to push on another.
CALL pg_temp.numbered_nodes(10);
SELECT FROM add_relation('files', 256, external => true) AS r1, add_relation('everywhere', 256, 10) AS r2,
	add_relation('stored', 256, 3) AS r3;
CREATE TEMP VIEW routed AS
SELECT name, a.node AS assigned, r.node AS home
FROM relations, assign(name) AS a, route(name, a.bucket) AS r;
SELECT name, moved <= CASE name WHEN 'stored' THEN 2 ELSE 1 END * surplus
FROM (SELECT name, count(*) AS moved FROM routed WHERE assigned <> home GROUP BY 1) AS m
JOIN (SELECT name, sum(greatest(count - 25, 0)) AS surplus
	  FROM (SELECT name, count(*) FROM routed GROUP BY name, home) AS homes GROUP BY 1) AS s USING (name)
ORDER BY 1;

-- a join by bucket uses the same homes as a scan
SELECT count(*) FROM assign('files') AS a JOIN assign_colocated('{files}') AS c USING (bucket)
WHERE a.node <> c.node;

-- Shards of unequal size, and very many equal ones: few more move than the lost
-- node had, and the highest load stays near the bound.
CREATE FUNCTION pg_temp.survives(t text, excess float8, factor int DEFAULT 2) RETURNS text
RETURN (SELECT bool_and(moved <= factor * orphans) || ' ' || bool_and(ratio <= 1 + excess)
		FROM generate_series(1, 4) AS i,
			 jsonb_build_object('seed', i, 'exclude', ARRAY['n' || i]) AS options,
			 LATERAL (SELECT count(*) FILTER (WHERE a.node <> b.node) AS moved,
							 count(*) FILTER (WHERE a.node = 'n' || i) AS orphans
					  FROM assign(t, options - 'exclude') AS a
					  JOIN assign(t, options) AS b USING (shard_id)) AS m,
			 LATERAL (SELECT max(load) / max(lower_bound) AS ratio
					  FROM node_loads(plan_of(scan(t)), options)) AS l);
UPDATE shards SET bytes = 1 + bucket * 7919 % 1000;
SELECT name, pg_temp.survives(name, 0.02) FROM relations WHERE name <> 'stored' ORDER BY 1;

-- files with replicas, whose sizes are unequal and then equal
SELECT FROM add_relation('local', 256, 3, external => true);
UPDATE shards SET bytes = 1 + bucket * 7919 % 1000;
SELECT pg_temp.survives('local', 0.02);
UPDATE shards SET bytes = 1000;
SELECT pg_temp.survives('local', 0);

-- The same on 50 nodes, where the replicas form a ring.  Weight must pass along
-- it, so even the best assignment moves over three shards for each orphan.
CALL pg_temp.numbered_nodes(50);
SELECT FROM add_relation('stored', 1000, 3) AS r1, add_relation('local', 1000, 3, external => true) AS r2;
UPDATE shards SET bytes = 1 + bucket * 7919 % 1000;
SELECT name, pg_temp.survives(name, 0.03, 8) FROM relations ORDER BY 1;

-- With a node out, neither order nor seed moves a split that any node can read.
CREATE FUNCTION pg_temp.listed(seed int, sizes int) RETURNS TABLE (path text, node text) LANGUAGE sql AS $$
	SELECT s.path, s.node
	FROM (SELECT jsonb_agg(jsonb_build_object('path', 'f' || i, 'bytes', 1 + i * 7919 % sizes,
											  'remote', true, 'hosts', ARRAY['n' || 1 + i % 50, 'n' || 1 + i * i % 49])
						   ORDER BY md5(seed || ' ' || i)) AS splits
		  FROM generate_series(1, 600) AS i) AS given,
		 splits(plan_of(jsonb_build_object('op', 'scan', 'splits', splits)),
				jsonb_build_object('seed', seed, 'exclude', '{n2}'::text[])) AS s
$$;
SELECT sizes, count(*)
FROM unnest('{1,1000}'::int[]) AS sizes,
	 LATERAL (SELECT FROM pg_temp.listed(1, sizes) AS a JOIN pg_temp.listed(2, sizes) AS b USING (path, node)) AS same
GROUP BY 1 ORDER BY 1;

CALL pg_temp.numbered_nodes(4);
SELECT FROM add_relation('many', 10000, 3);
SELECT pg_temp.survives('many', 0);

-- one file does not earn stored shards the 5% that 10,000 files would be allowed
CALL pg_temp.numbered_nodes(20);
SELECT FROM add_relation('many', 12000, 3);
UPDATE shards SET bytes = 1 + bucket * 7919 % 1000;
SELECT max(load) / max(lower_bound) <= 1.011
FROM node_loads(plan_of(union_of(scan('many'), '{"op": "scan", "splits": [{"path": "f", "bytes": 1}]}')),
				'{"exclude": ["n3"]}');

-- Weighted items, for 20 sets of keys
CALL pg_temp.numbered_nodes(10);
CREATE FUNCTION pg_temp.items(prefix int, first int, options jsonb DEFAULT '{}')
RETURNS TABLE (key text, weight bigint, node text) LANGUAGE sql AS $$
	SELECT key, weight, node
	FROM (SELECT array_agg(prefix || 'k' || i) AS keys, array_agg(1 + i * 7919::bigint % 1000) AS weights
		  FROM generate_series(first, 200) AS i) AS given, assign_items(keys, weights, options)
$$;

-- leaving out one of the heaviest moves about one in twenty of the others
SELECT count(*) <= 20 * 12
FROM generate_series(1, 20) AS p,
	 LATERAL (SELECT FROM pg_temp.items(p, 1) AS a JOIN pg_temp.items(p, 2) AS b USING (key)
			  WHERE a.node <> b.node) AS moved;

-- in none of 100 sets does an item that finds no room upset all the rest
SELECT max(moved) <= 30
FROM generate_series(1, 100) AS p,
	 LATERAL (SELECT count(*) AS moved FROM pg_temp.items(p, 1) AS a JOIN pg_temp.items(p, 2) AS b USING (key)
			  WHERE a.node <> b.node) AS m;

-- losing a node moves little more than it had
SELECT bool_and(moved <= 2 * orphans)
FROM generate_series(1, 20) AS p,
	 LATERAL (SELECT count(*) FILTER (WHERE a.node <> b.node) AS moved,
					 count(*) FILTER (WHERE a.node = 'n1') AS orphans
			  FROM pg_temp.items(p, 1) AS a
			  JOIN pg_temp.items(p, 1, '{"exclude": ["n1"]}') AS b USING (key)) AS m;

-- that costs at most 2% of balance, or with max_imbalance 0 next to none
SELECT imbalance, bool_and(ratio <= allowed)
FROM (VALUES (-1, 1.02), (0, 1.001)) AS v(imbalance, allowed), generate_series(1, 20) AS p,
	 LATERAL (SELECT max(sum) / avg(sum) AS ratio
			  FROM (SELECT sum(weight) FROM pg_temp.items(p, 1, jsonb_build_object('max_imbalance', imbalance))
					GROUP BY node) AS loads) AS r
GROUP BY 1 ORDER BY 1;

-- On unequal nodes, the seed must not change how the allowed load is rounded.
CALL pg_temp.numbered_nodes(6);
UPDATE nodes SET capacity = 1 + node_id % 3;
SELECT count(DISTINCT (key, node))
FROM (SELECT array_agg('k' || i) AS keys, array_agg(1 + i * 100 * 7919::bigint % 1000) AS weights
	  FROM generate_series(1, 70) AS i) AS given,
	 generate_series(1, 4) AS seed, assign_items(keys, weights, jsonb_build_object('seed', seed));

-- Four fragments that each join 80 bytes with a replicated 1,000 take two of
-- eight nodes each, whether those bytes are files or stored.
CALL pg_temp.numbered_nodes(8);
SELECT FROM add_relation('dim', distribution => 'replicated', shard_bytes => 1000) AS r4,
	add_relation('files', 8, distribution => 'random', external => true, shard_bytes => 10) AS r5,
	add_relation('stored', 8, 8, distribution => 'random', shard_bytes => 10) AS r6;
SELECT name, max(load)
FROM unnest('{files,stored}'::text[]) AS name,
	 joined('inner', 'replicated', scan(name), scan('dim')) AS j,
	 node_loads(plan_of(exchange('gather', 1, 2, 3, 4), j, j, j, j))
GROUP BY 1 ORDER BY 1;

-- a coordinator gathers a multicast exchange, so its producer can stay spread out
SELECT fragment_id, count(*)
FROM instances(plan_of(fragment(union_of(exchange('multicast', 1), exchange('multicast', 1)),
								'{"partitioning": "coordinator"}'), scan('stored')))
GROUP BY 1 ORDER BY 1;

-- Nodes outside prefer_location, and those that were down at the start, remain
-- to fall back on: under every policy, for splits and for buckets.
CALL letter_nodes('AB');
UPDATE nodes SET location = CASE name WHEN 'A' THEN 'east' ELSE 'west' END;
CALL layout('t', 'AB AB AB AB');
CREATE FUNCTION pg_temp.submit_all(options jsonb) RETURNS SETOF uuid LANGUAGE sql AS $$
	SELECT submit(plan_of(fragment(scan('t'), jsonb_build_object('partitioning', partitioning))),
				  options || jsonb_build_object('policy', policy))
	FROM unnest('{balanced,starrocks,presto}'::text[]) AS policy,
		 unnest('{source,bucketed}'::text[]) AS partitioning
$$;
CREATE TEMP TABLE submitted AS SELECT pg_temp.submit_all('{"prefer_location": "east"}') AS query_id;
SELECT count(*) FROM take('B', 100, '0');
UPDATE nodes SET state = 'down' WHERE name = 'B';
INSERT INTO submitted SELECT pg_temp.submit_all('{}');
UPDATE nodes SET state = CASE name WHEN 'A' THEN 'down' ELSE 'active' END;
DO $$
BEGIN
	FOR round IN 1..20 LOOP
		PERFORM report_lease(lease_id, 'finished') FROM take('B', 100, '0');
	END LOOP;
END
$$;
SELECT state, count(*) FROM queries JOIN submitted USING (query_id) GROUP BY 1;
