# shellcheck shell=bash disable=SC2154
#
# Sharding, loading and moving on three nodes, against plain COPY.  ROWS sets the
# size of the table.

rows=${ROWS:-2000000}
columns='id bigint PRIMARY KEY, customer_id int, total numeric, note text'

sql 'CREATE EXTENSION postgres_fdw'
for n in 1 2 3; do
	start_cluster $((5432 + n))
	sql >/dev/null "CREATE SERVER n$n FOREIGN DATA WRAPPER postgres_fdw
			OPTIONS (host '$PGHOST', port '$((5432 + n))', dbname 'postgres');
		CREATE USER MAPPING FOR CURRENT_USER SERVER n$n;
		SELECT add_node('n$n', server => 'n$n')"
done
sql "CREATE TABLE staged AS SELECT i::bigint AS id, i % 50000 AS customer_id, i % 1000 / 10.0 AS total, md5(i::text) AS note
		FROM generate_series(1, $rows) i;
	VACUUM ANALYZE staged"
sql 'COPY staged TO STDOUT' >"$stage/rows"

# The processor time of all sessions that have ended, on all servers.
sessions_cpu_ms() {
	local file
	sleep 0.5
	for file in "$stage"/data*/postmaster.pid; do cat "/proc/$(head -n 1 "$file")/stat"; done |
		awk -v hertz="$(getconf CLK_TCK)" '{ ticks += $16 + $17 } END { printf "%d\n", ticks * 1000 / hertz }'
}

# usage: [CLOCK=cpu] elapsed_ms COMMAND...
# On a busy machine, only the servers' processor time says anything.
elapsed_ms() {
	local start
	start=$(now_ms)
	"$@" >/dev/null
	echo $(($(now_ms) - start))
}

now_ms() {
	if [ "${CLOCK:-}" = cpu ]; then sessions_cpu_ms; else date +%s%3N; fi
}

new_table() {
	sql 'DROP TABLE IF EXISTS t'
	sql >/dev/null "SELECT clean_up_shards(); CREATE TABLE t ($columns); CREATE INDEX ON t (customer_id); CHECKPOINT"
}

new_table
copy=$(elapsed_ms sql "\\copy t FROM '$stage/rows'")
at_most 2 'shard_table / local COPY, ms' "$(elapsed_ms sql "SELECT shard_table('t', 'id')")" "$copy"
new_table
sql >/dev/null "SELECT shard_table('t', 'id')"
at_most 2 'load_shards / local COPY, ms' "$(elapsed_ms sql "SELECT load_shards('t', 'TABLE staged')")" "$copy"

load_peak() { peak_bytes "SELECT load_shards('t', 'TABLE staged LIMIT $1')" 'TRUNCATE t'; }
at_most 1.5 'peak memory of load_shards, all rows / a tenth, bytes' "$(load_peak "$rows")" "$(load_peak $((rows / 10)))"

# usage: two_buckets ROWS
# Bucket 0 is on n1, and bucket 1 on n2.
two_buckets() {
	new_table
	sql >/dev/null "SELECT shard_table('t', 'id', 2); SELECT load_shards('t', 'TABLE staged LIMIT $1')"
	first=$(sql 'SELECT path FROM shards WHERE bucket = 0')
	PGPORT=5433 sql "VACUUM $first"
}

pipe_bucket() {
	PGPORT=5435 sql "CREATE TABLE piped (${columns/PRIMARY KEY/})"
	psql -Xq -p 5433 -c "COPY $first TO STDOUT" | psql -Xq -p 5435 -c 'COPY piped FROM STDIN'
	PGPORT=5435 sql 'ALTER TABLE piped ADD PRIMARY KEY (id); CREATE INDEX ON piped (customer_id)'
}

move="SELECT move_bucket('t', 0, 'n3')"
two_buckets "$rows"
at_most 1.5 'move_bucket / piped COPY and indexes, ms' "$(elapsed_ms sql "$move")" "$(elapsed_ms pipe_bucket)"

# usage: longest_wait_ms ROWS MOVES
# Of a client that reads the moving bucket, and inserts into the other.  It fails
# if it waits for a lock at all, so what is left is its wait for a processor.
longest_wait_ms() {
	local key other client moves='' i
	two_buckets "$1"
	key=$(sql "SELECT min(id) FROM $first")
	other=$(sql "SELECT max(-i) FROM generate_series(1::bigint, 99) i WHERE satisfies_hash_partition('t'::regclass, 2, 1, -i)")
	cat >"$stage/client.sql" <<-EOF
		SET lock_timeout = 1;
		\\timing on
		$(for _ in $(seq 20000); do
			echo "SELECT * FROM t WHERE id = $key; INSERT INTO t VALUES ($other); DELETE FROM t WHERE id = $other;"
			printf '%s\n' '\! sleep 0.01'
		done)
	EOF
	LC_ALL=C psql -XAtq -v ON_ERROR_STOP=1 -f "$stage/client.sql" >"$stage/waits" &
	client=$!
	for ((i = 0; i < $2; i++)); do moves+="SELECT move_bucket('t', 0, 'n$((3 - i % 2 * 2))');"; done
	note "moving $(($1 / 2)) rows $2 times, ms: $(elapsed_ms sql "$moves")" >&2
	sleep 0.5
	kill "$client"
	wait "$client" || true
	awk '/^Time:/ { print $2 }' "$stage/waits" | sort -g | tail -n 1
}

# The longer a client runs, the longer its worst wait, so both run about as long.
large=$(longest_wait_ms "$rows" 1)
small=$(longest_wait_ms $((rows / 10)) 10)
at_most 2 'longest wait during a move, all rows / a tenth, ms' "$large" "$small"
