-- Nodes n1 and n2, which are databases of this server.
CREATE EXTENSION scheduler;
CREATE EXTENSION postgres_fdw;
SELECT format('CREATE DATABASE %I', database),
	   format('CREATE SERVER %s FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host %L, port %L, dbname %L)',
			  name, :'HOST', :'PORT', database),
	   format('CREATE USER MAPPING FOR CURRENT_USER SERVER %s', name),
	   format('SELECT scheduler.add_node(%L, server => %1$L)', name)
FROM unnest('{n1,n2}'::text[]) name, concat(current_database(), '_', name) database \gexec
