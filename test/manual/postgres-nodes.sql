CREATE EXTENSION scheduler;
CREATE EXTENSION postgres_fdw;
SELECT format('CREATE SERVER %I FOREIGN DATA WRAPPER postgres_fdw', name)
FROM unnest('{n1,n2,n3,n1_standby}'::text[]) name \gexec
CREATE ROLE analyst;
