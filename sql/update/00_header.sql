-- complain if script is sourced in psql, rather than via ALTER EXTENSION
\echo Use "ALTER EXTENSION scheduler UPDATE" to load this file. \quit

-- Each function here gets the grants that its model has; see 99_grants.sql.
CREATE TABLE scheduler._heirs (heir text, model text);

-- A function's result type cannot be replaced.  So the old function steps aside
-- for the new one, and is dropped at the end.
CREATE PROCEDURE scheduler._retire(name text) LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('ALTER FUNCTION scheduler.%I RENAME TO %I', name, '_old_' || name);
	INSERT INTO scheduler._heirs VALUES (name, '_old_' || name);
END
$$;

-- Users' views may call a public function, which then cannot be dropped.  But
-- like a table it can gain a last column, which those views will not see.
CREATE PROCEDURE scheduler._add_result_column(function regproc, name text, type regtype) LANGUAGE sql AS $$
	UPDATE pg_proc
	SET proallargtypes = proallargtypes || type::oid, proargmodes = proargmodes || 't'::"char",
		proargnames = proargnames || name
	WHERE oid = function
$$;

