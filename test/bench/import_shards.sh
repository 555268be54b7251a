# shellcheck shell=bash
#
# import_shards against a COPY of the same rows: 100 nodes, 100,000 shards of
# three replicas, as the box that the mysql client prints for SHOW TABLET.

sql <<'EOF'
INSERT INTO nodes (node_id, name) SELECT i, i FROM generate_series(10001, 10100) i;
INSERT INTO relations (relation_id, name, bucket_count) VALUES (1, 't', 100);

CREATE TABLE public.listing (text text);
ALTER TABLE public.listing ALTER text SET STORAGE EXTERNAL;
INSERT INTO public.listing
SELECT '| TabletId | ReplicaId | BackendId | SchemaHash | Version | VersionHash | LstSuccessVersion '
	|| '| LstSuccessVersionHash | LstFailedVersion | LstFailedVersionHash | LstFailedTime | DataSize '
	|| '| RowCount | State | LstConsistencyCheckTime | CheckVersion | CheckVersionHash | VersionCount '
	|| E'| PathHash | MetaUrl | CompactionStatus |\n'
	|| string_agg(format('| %-8s | %-9s | %-9s | 1421156361 | 2       | 0           | 2                 '
		|| '| 0                     | -1               | 0                    | NULL          | %5s MB '
		|| '| %-8s | NORMAL | NULL                    | -1           | 0                | 2            '
		|| '| -5822326203532286804 | http://be/api/meta/header/%1$s | http://be/api/compaction/%1$s |',
		200000 + 4 * s, 200001 + 4 * s + r, 10001 + (s + 33 * r) % 100, s % 997 + 0.5, s), E'\n')
FROM generate_series(0, 99999) s, generate_series(0, 2) r;

SELECT FROM import_shards('t', (SELECT text FROM public.listing), 100);
COPY shards TO PROGRAM 'cat >shards.copy';
COPY replicas TO PROGRAM 'cat >replicas.copy';
EOF

# A run takes seconds, so one after the warm-up will do.
RUNS=${RUNS:-1}
import="PERFORM import_shards('t', (SELECT text FROM public.listing), 100)"
empty='TRUNCATE shards, replicas'

again=$(time_ms "DO \$\$ BEGIN $import; END \$\$")
first=$(time_ms "DO \$\$ BEGIN $empty; $import; END \$\$")
copy=$(time_ms "DO \$\$ BEGIN $empty;
	COPY shards FROM 'shards.copy'; COPY replicas FROM 'replicas.copy'; END \$\$")

at_most 3 'import_shards / COPY, ms' "$first" "$copy"
at_most 3 'import_shards of the same text again / COPY, ms' "$again" "$copy"

# One call for each of 600 partitions of 32 tablets.
sql <<'EOF'
TRUNCATE relations, shards, replicas;
CREATE FUNCTION public.import_hundred(first integer) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE
	start timestamptz := clock_timestamp();
BEGIN
	PERFORM import_shards('parts', E'TabletId,BackendId\n' || string_agg(
				format('%s,%s', 32 * p + b, 10001 + (b + 33 * r) % 100), E'\n'), 32, 'p' || p)
	FROM generate_series(first, first + 99) p, generate_series(0, 31) b, generate_series(0, 2) r GROUP BY p;
	RETURN round(extract(epoch FROM clock_timestamp() - start) * 1000);
END
$$;
EOF
mapfile -t hundreds < <(sql 'SELECT public.import_hundred(i) FROM generate_series(0, 500, 100) i')
at_most 1.5 'the last 100 of 600 partitions / the first 100, ms' "${hundreds[5]}" "${hundreds[0]}"
