# shellcheck shell=bash disable=SC2154
#
# How many buckets balanced moves when a node goes, beside the fewest that could
# give the same highest load.  The solver "cbc" bounds those from below, so a
# ratio can only be too high.

if ! command -v cbc >/dev/null; then
	verdict skipped 'needs the program cbc (Debian: coinor-cbc)'
	return
fi

sql <<'EOF'
CREATE PROCEDURE public.lay_out(nnodes int, buckets int, layout text, sizes text) LANGUAGE sql AS $$
	TRUNCATE nodes, relations CASCADE;
	INSERT INTO nodes (node_id, name) SELECT i, 'n' || i FROM generate_series(0, nnodes - 1) AS i;
	SELECT add_relation('t', buckets, CASE WHEN layout <> 'files' THEN 3 END, external => layout ~ 'files');
	UPDATE shards SET bytes = CASE sizes WHEN 'equal' THEN 1 ELSE 1 + abs(hashint4(bucket) % 1000) END;
	DELETE FROM replicas WHERE layout <> 'ring';
	INSERT INTO replicas SELECT relation_id, shard_id, node_id FROM shards,
		LATERAL (SELECT node_id FROM nodes ORDER BY md5(bucket || name) LIMIT 3) AS drawn
	WHERE layout ~ 'random';
	ANALYZE nodes, shards, replicas;
$$;

CREATE TABLE public.change (shard_id bigint, bytes bigint, old text, new text);

-- Where a bucket may go.  A file with replicas may also do as it did or does.
CREATE VIEW public.choices AS
SELECT shard_id, bytes, name AS node, name <> old AS moves, format('x%s_%s', shard_id, name) AS variable
FROM change, nodes
WHERE state = 'active' AND (name IN (old, new) OR NOT EXISTS (SELECT FROM replicas) OR
	(shard_id, node_id) IN (SELECT shard_id, node_id FROM replicas));
EOF

# Prints the integer program of the fewest moves.
program() {
	sql <<-'EOF'
		SELECT E'Minimize\n' || string_agg(variable, E'\n+ ') || E'\nSubject To' FROM choices WHERE moves;
		SELECT string_agg(variable, E'\n+ ') || ' = 1' FROM choices GROUP BY shard_id;
		SELECT string_agg(bytes || ' ' || variable, E'\n+ ') || ' <= ' ||
			(SELECT sum(bytes) FROM change GROUP BY new ORDER BY 1 DESC LIMIT 1)
		FROM choices GROUP BY node;
		SELECT E'Binary\n' || string_agg(variable, E'\n') || E'\nEnd' FROM choices;
	EOF
}

# usage: lose NODE
# Sets it down.  Prints how many buckets it had, how many move, and the fewest.
lose() {
	local had moved
	IFS='|' read -r had moved < <(sql "TRUNCATE change;
		INSERT INTO change SELECT shard_id, bytes, node FROM assign('t');
		UPDATE nodes SET state = 'down' WHERE name = '$1';
		UPDATE change c SET new = node FROM assign('t') a WHERE a.shard_id = c.shard_id;
		ANALYZE change;
		SELECT count(*) FILTER (WHERE old = '$1'), count(*) FILTER (WHERE old <> new) FROM change")
	program >"$stage/moves.lp"
	# Out of time, cbc may have no bound.  The node's own buckets are always one.
	cbc "$stage/moves.lp" seconds "${DURATION:-2}" solve | awk -v had="$had" -v moved="$moved" '
		/^Result - Optimal/ { optimal = 1 }
		/^Lower bound:/ || optimal && /^Objective value:/ { least = $3 }
		END { print had, moved, (least > had ? least : had) }'
}

for size in '10 64' '10 256' '50 1000' '100 1000'; do
	read -r nodes buckets <<<"$size"
	for layout in ring random files 'random files'; do
		for sizes in equal unequal; do
			sql "CALL lay_out($nodes, $buckets, '$layout', '$sizes')"
			for first in 1 4 7; do
				sql "UPDATE nodes SET state = 'active'"
				{ lose "n$first" && lose "n$(((first + nodes / 2) % nodes))"; } | paste -s
			done >"$stage/moves"
			read -r had moved least _ moved2 least2 < <(
				awk '{ for (i = 1; i <= 6; i++) sum[i] += $i } END { for (i = 1; i <= 6; i++) printf "%d ", sum[i]; print "" }' "$stage/moves"
			)
			at_most 2 "$buckets $sizes on $nodes nodes, $layout: of $had lost, moved / fewest" "$moved" "$least"
			at_most 2 '  when a second node goes' "$moved2" "$least2"
		done
	done
done
