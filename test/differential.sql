-- Comparing a query on the schema "sharded" with the same on the schema "whole".

-- A function that the nodes are not known to have.
CREATE FUNCTION local_only(value anyelement) RETURNS anyelement
LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN value; END';

CREATE FUNCTION answer(schema text, query text, ordered boolean) RETURNS text[]
LANGUAGE plpgsql SET search_path = public AS $$
DECLARE
	result text[] := '{}';
	r record;
BEGIN
	PERFORM set_config('search_path', schema || ', public', true);
	FOR r IN EXECUTE query LOOP
		-- Of equal char(n) values, a set operation may return one with or without padding.
		result := result || regexp_replace(r::text, '"(\w+) +"', '\1', 'g');
	END LOOP;
	RETURN CASE WHEN ordered THEN result ELSE ARRAY(SELECT unnest(result) ORDER BY 1) END;
END
$$;

-- The rules and rewrites that EXPLAIN names, and "floor" if it is used.
CREATE FUNCTION rules(query text) RETURNS SETOF text
LANGUAGE plpgsql SET search_path = sharded, public AS $$
DECLARE
	plan jsonb;
BEGIN
	EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
	RETURN QUERY
		SELECT string_to_table(jsonb_path_query(plan, '$.**.Rules') #>> '{}', ', ')
		UNION SELECT jsonb_path_query(plan, '$.**.Rewrites[*]') #>> '{}'
		UNION SELECT 'floor' WHERE plan @? '$.**."Only Scanned"'
		ORDER BY 1;
END
$$;

-- "same", "empty" if both have no rows, "invalid" if one server refuses the
-- query, or else what went wrong.
CREATE FUNCTION verdict(query text, ordered boolean DEFAULT false) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
	expected text[];
	got text[];
BEGIN
	expected := public.answer('whole', query, ordered);
	got := public.answer('sharded', query, ordered);
	RETURN CASE WHEN got <> expected THEN format('got %s, expected %s', left(got::text, 300), left(expected::text, 300))
				WHEN got = '{}' THEN 'empty' ELSE 'same' END;
EXCEPTION WHEN OTHERS THEN
	RETURN CASE WHEN expected IS NULL THEN 'invalid' ELSE SQLERRM END;
END
$$;
