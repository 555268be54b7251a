-- Every foreign server is this one.
CREATE EXTENSION scheduler;
CREATE EXTENSION postgres_fdw;
SELECT format('CREATE SERVER %I FOREIGN DATA WRAPPER postgres_fdw
               OPTIONS (host %L, port %L, dbname %L)', name, :'HOST', :'PORT', current_database())
FROM unnest('{here,n1,n2,n3,n1_standby}'::text[]) name \gexec
CREATE USER MAPPING FOR CURRENT_USER SERVER here;
CREATE ROLE analyst;
CREATE TABLE orders AS SELECT 1 AS customer_id, 200 AS total;
CREATE TABLE customers AS SELECT 1 AS customer_id, 'east' AS region;
SELECT scheduler.add_node('here', server => 'here');
SELECT scheduler.add_relation(name, distribution => 'replicated', replicas => 0),
       scheduler.add_shard(name, path => 'public.' || name, nodes => '{here}')
FROM unnest('{orders,customers}'::text[]) name;
