-- This server is its own node, and each table has one bucket.
CREATE EXTENSION scheduler;
CREATE EXTENSION postgres_fdw;
CREATE SERVER here FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host :'HOST', port :'PORT', dbname :'DBNAME');
CREATE USER MAPPING FOR CURRENT_USER SERVER here;
CREATE TABLE orders_0 (customer_id, referrer, total) AS VALUES (1, 2, 200), (2, 1, 50);
CREATE TABLE customers_0 (customer_id, region) AS VALUES (1, 'east'), (2, 'west');
SELECT format('CREATE TABLE %s (LIKE %1$s_0) PARTITION BY HASH (customer_id)', name),
       format('CREATE FOREIGN TABLE remote_%s PARTITION OF %1$s FOR VALUES WITH (MODULUS 1, REMAINDER 0)
               SERVER here OPTIONS (table_name ''%1$s_0'')', name),
       format('SELECT scheduler.import_partitioned_table(%L)', name)
FROM unnest('{orders,customers}'::text[]) name \gexec
