-- A dump names a function's columns by position, so once restored, a view's
-- "ordinality" would be the column that the function has just gained.
DO $$
DECLARE
	object text;
BEGIN
	FOR object IN
		SELECT DISTINCT pg_describe_object(classid, objid, 0) FROM pg_depend
		WHERE refclassid = 'pg_proc'::regclass
		  AND refobjid IN ('scheduler.take'::regproc, 'scheduler.failure_impact'::regproc)
		  AND CASE classid WHEN 'pg_rewrite'::regclass THEN pg_get_ruledef(objid)
						   WHEN 'pg_proc'::regclass THEN pg_get_function_sqlbody(objid) END LIKE '%WITH ORDINALITY%'
	LOOP
		RAISE WARNING '% uses WITH ORDINALITY and a function that has gained a column', object
			USING HINT = 'Create it again from its own source, or a dump of it will restore wrongly.';
	END LOOP;
END
$$;

