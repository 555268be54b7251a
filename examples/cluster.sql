-- Three nodes, each with a standby. They are stock PostgreSQL servers,
-- known here as foreign servers of postgres_fdw.
CREATE EXTENSION scheduler;
SELECT scheduler.add_node('n' || i, server => 'n' || i),
       scheduler.add_standby('s' || i, 'n' || i, 's' || i)
FROM generate_series(1, 3) i;

-- Two ordinary tables, sharded in one call each, on different keys.
CREATE TABLE customers AS
SELECT i AS customer_id, ('{east,north,west}'::text[])[i % 3 + 1] AS region FROM generate_series(1, 3000) i;
CREATE TABLE orders AS
SELECT i AS order_id, i % 3000 + 1 AS customer_id, i % 90 AS total FROM generate_series(1, 90000) i;
SELECT scheduler.shard_table('customers', 'customer_id', 6), scheduler.shard_table('orders', 'order_id', 6);

-- From now on, queries on them run on the nodes.
SELECT scheduler.enable_distribution();
