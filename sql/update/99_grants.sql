--
-- New and recreated functions inherit their grants, and retired ones go.
--

DO $$
DECLARE
	pair record;
	item record;
	initial aclitem[];
BEGIN
	FOR pair IN
		SELECT h.oid::regprocedure AS heir, m.oid::regprocedure AS model,
			   coalesce(m.proacl, acldefault('f', m.proowner)) AS acl, m.proowner AS owner,
			   coalesce(h.proacl, acldefault('f', h.proowner)) AS own_acl
		FROM scheduler._heirs
		JOIN pg_proc h ON h.oid = ('scheduler.' || heir)::regproc
		JOIN pg_proc m ON m.oid = ('scheduler.' || model)::regproc
	LOOP
		CONTINUE WHEN pair.acl = pair.own_acl;
		SELECT initprivs INTO initial FROM pg_init_privs
		WHERE (classoid, objoid) = ('pg_proc'::regclass, pair.heir);

		EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', pair.heir);
		FOR item IN SELECT * FROM aclexplode(pair.acl) LOOP
			EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %s %s', pair.heir,
						   CASE item.grantee WHEN 0 THEN 'PUBLIC' ELSE item.grantee::regrole::text END,
						   CASE WHEN item.is_grantable THEN 'WITH GRANT OPTION' END);
		END LOOP;

		-- A script's grants count as the extension's own, which pg_dump leaves out.
		DELETE FROM pg_init_privs WHERE (classoid, objoid) = ('pg_proc'::regclass, pair.heir);
		DELETE FROM pg_shdepend
		WHERE (classid, objid, deptype) = ('pg_proc'::regclass, pair.heir, 'i')
		  AND dbid = (SELECT oid FROM pg_database WHERE datname = current_database());
		INSERT INTO pg_init_privs
		SELECT pair.heir, 'pg_proc'::regclass, 0, 'e', initial WHERE initial IS NOT NULL;
	END LOOP;
END
$$;

DO $$
DECLARE
	old regprocedure;
BEGIN
	FOR old IN SELECT ('scheduler.' || model)::regproc FROM scheduler._heirs WHERE model = '_old_' || heir LOOP
		EXECUTE format('DROP FUNCTION %s', old);
	END LOOP;
END
$$;

DROP PROCEDURE scheduler._retire, scheduler._add_result_column;
DROP TABLE scheduler._heirs;
