--
-- Nodes from the engines' own listings.
--

CREATE FUNCTION scheduler._read_nodes(text text)
RETURNS TABLE (line integer, node_id bigint, name text, host text, port integer,
			   exchange_port integer, role text, state text, cores integer, location text,
			   label text, shows_blacklisting boolean)
AS 'MODULE_PATHNAME', 'scheduler_read_nodes'
LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

COMMENT ON FUNCTION scheduler._read_nodes IS 'internal: the rows of a listing of nodes';

-- A plan made while the table was empty would scan it for each node.
CREATE OR REPLACE FUNCTION scheduler.import_nodes(text text) RETURNS integer
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
	listed record;
	stored scheduler.nodes;
	node scheduler.nodes;
	total integer := 0;
BEGIN
	-- Two imports must not both find a node missing.
	LOCK scheduler.nodes IN SHARE ROW EXCLUSIVE MODE;

	FOR listed IN
		SELECT r.*, first_value(r.line) OVER same AS first_line,
			   to_jsonb(r) - 'line' = first_value(to_jsonb(r) - 'line') OVER same AS agrees
		FROM scheduler._read_nodes(coalesce(text, '')) r
		WINDOW same AS (PARTITION BY r.name ORDER BY r.line) ORDER BY r.line
	LOOP
		IF NOT listed.agrees THEN
			RAISE unique_violation USING
				MESSAGE = format('node "%s" at line %s is listed differently at line %s',
								 listed.name, listed.line, listed.first_line);
		END IF;
		CONTINUE WHEN listed.line <> listed.first_line;
		total := total + 1;

		-- A node with the listed id and host is the same one, renamed.
		SELECT * INTO stored FROM scheduler.nodes n WHERE n.node_id = listed.node_id;
		IF NOT FOUND THEN
			SELECT * INTO stored FROM scheduler.nodes n WHERE n.name = listed.name;
		ELSIF stored.name <> listed.name AND stored.host IS DISTINCT FROM listed.host THEN
			RAISE unique_violation USING
				MESSAGE = format('id %s at line %s belongs to node "%s", which is on another host',
								 listed.node_id, listed.line, stored.name);
		END IF;

		IF stored.name IS NULL THEN
			INSERT INTO scheduler.nodes (node_id, name, host, port, exchange_port, role, state, cores, location, labels)
			VALUES (coalesce(listed.node_id, scheduler._next_node_id()), listed.name, listed.host,
					listed.port, listed.exchange_port, coalesce(listed.role, 'storage'), listed.state,
					listed.cores, listed.location, array_remove(ARRAY[listed.label], NULL));
			CONTINUE;
		END IF;

		-- What the listing does not show stays as it is, blacklisting included.
		node := stored;
		node.node_id := coalesce(listed.node_id, stored.node_id);
		node.host := coalesce(listed.host, stored.host);
		node.port := coalesce(listed.port, stored.port);
		node.exchange_port := coalesce(listed.exchange_port, stored.exchange_port);
		node.role := coalesce(listed.role, nullif(stored.role, 'coordinator'), 'storage');
		node.cores := coalesce(listed.cores, stored.cores);
		node.location := coalesce(listed.location, stored.location);
		IF listed.shows_blacklisting OR (stored.state, listed.state) <> ('blacklisted', 'active') THEN
			node.state := listed.state;
		END IF;
		IF listed.label IS NOT NULL AND listed.label <> ALL (stored.labels) THEN
			node.labels := listed.label || ARRAY(
				SELECT label FROM unnest(stored.labels) label
				WHERE NOT starts_with(label, split_part(listed.label, ':', 1) || ':'));
		END IF;

		UPDATE scheduler.nodes n
		SET (node_id, host, port, exchange_port, role, state, cores, location, labels) =
			(node.node_id, node.host, node.port, node.exchange_port, node.role, node.state,
			 node.cores, node.location, node.labels)
		WHERE n.node_id = stored.node_id AND node IS DISTINCT FROM stored;
	END LOOP;
	RETURN total;
END
$$;

COMMENT ON FUNCTION scheduler.import_nodes IS 'adds or updates the nodes in an engine''s own listing, and returns their number';
