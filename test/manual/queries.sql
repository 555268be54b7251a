\ir two_nodes.sql
CREATE TABLE orders AS SELECT i AS order_id, i % 10 AS region_id FROM generate_series(1, 10000) i;
CREATE TABLE regions AS SELECT i AS region_id, i % 2 AS zone FROM generate_series(0, 9) i;
SELECT scheduler.shard_table('orders', 'order_id', buckets => 4);
ANALYZE orders, regions;
