-- A join across buckets, in ordinary SQL.
CREATE VIEW sales AS
SELECT region, count(*) AS orders, sum(total) AS total
FROM orders JOIN customers USING (customer_id) GROUP BY region ORDER BY region;

TABLE sales;

-- Its plan, and its schedule as rows.
EXPLAIN (COSTS OFF) TABLE sales;

SELECT fragment_id, node, buckets FROM scheduler.instances(scheduler.plan_query('TABLE sales'));
