-- The two nodes are databases of this server.
CREATE EXTENSION scheduler;
CREATE EXTENSION postgres_fdw;
SELECT format('CREATE DATABASE sharding_%s', name),
	   format('CREATE SERVER %s FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host %L, port %L, dbname ''sharding_%1$s'')',
			  name, :'HOST', :'PORT'),
	   format('CREATE USER MAPPING FOR CURRENT_USER SERVER %s', name),
	   format('SELECT scheduler.add_node(%L, server => %1$L)', name)
FROM unnest('{n1,n2}'::text[]) name \gexec
