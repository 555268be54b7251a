# shellcheck shell=bash disable=SC2154,SC2016
#
# Shuffles 3 GB through a coordinator whose backends may have 128 MB, with the
# default work_mem: by hash, and then to twelve buckets of 250 MB each.
# ROWS sets the size.

rows=${ROWS:-1000000} # of 250 bytes, from each bucket
sql 'CREATE EXTENSION postgres_fdw'
for n in 1 2 3; do
	start_cluster $((PGPORT + n))
	PGPORT=$((PGPORT + n)) sql "SELECT format('CREATE TABLE seed_%s AS SELECT %1\$s AS bucket', b)
		FROM generate_series($n - 1, 11, 3) b \\gexec"
	sql "CREATE SERVER n$n FOREIGN DATA WRAPPER postgres_fdw
			OPTIONS (host '$PGHOST', port '$((PGPORT + n))', dbname 'postgres');
		CREATE USER MAPPING FOR CURRENT_USER SERVER n$n;
		SELECT add_node('n$n', server => 'n$n', cores => 1)" >/dev/null
done
sql "SELECT add_relation('seeds', buckets => 12, replicas => 0);
	SELECT add_shard('seeds', b, 'seed_' || b, ARRAY['n' || b % 3 + 1]) FROM generate_series(0, 11) b;
	UPDATE shards SET bytes = 250 * $rows" >/dev/null
as_owner prlimit --pid="$(head -n 1 "$stage/data$PGPORT/postmaster.pid")" --data=$((128 << 20))

for kind in hash bucket_shuffle; do
	started=$SECONDS
	peak=$(peak_bytes "CREATE TABLE $kind AS SELECT sum(n) AS n, sum(ids) AS ids, sum(bytes) AS bytes
		FROM run_plan('{\"fragments\": [
			{\"id\": 0, \"bucket_count\": 12, \"root\": {\"op\": \"exchange\", \"id\": 1, \"type\": \"$kind\", \"from\": [1]},
			 \"sql\": \"SELECT count(*), sum(id), sum(octet_length(note)) FROM {#1}\"},
			{\"id\": 1, \"root\": {\"op\": \"scan\", \"relation\": \"seeds\"}, \"hash_by\": [\"id\"],
			 \"sql\": \"SELECT bucket * $rows + generate_series(1, $rows), repeat(''x'', 242) FROM {seeds}\",
			 \"columns\": [{\"name\": \"id\", \"type\": \"bigint\"}, {\"name\": \"note\", \"type\": \"text\"}]}]}')
		AS t(n bigint, ids numeric, bytes bigint)")
	all=$((12 * rows))
	[ "$(sql "TABLE $kind")" = "$all|$((all * (all + 1) / 2))|$((all * 242))" ] ||
		verdict FAILED "$kind: rows were lost"
	at_most 16 "$kind in $((SECONDS - started)) s, peak memory / work_mem, bytes" "$peak" $((4 << 20))
done
