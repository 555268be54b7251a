# shellcheck shell=bash disable=SC2154,SC2016
#
# Workloads derived from TPC-H and TPC-DS, on one server and on a cluster.
#
# SCHEDULER_DATA/tpc/SUITE holds schema.sql, layout.json and queries/.  The rows
# are kept in the cache folder.  TPC_GENERATOR writes them the first time; it is
# called with a Trino prefix, the suite, the scale and a folder for TABLE.csv.

whole_port=5431

# usage: have_tpc SUITE SCALE
# Sets $tpc and $tpc_rows and succeeds, or else reports a skip.
have_tpc() {
	local generator=${TPC_GENERATOR:-${SCHEDULER_DATA:-}/../peers/tpc/generate.sh}
	tpc=${SCHEDULER_DATA:-}/tpc/$1
	tpc_rows=${XDG_CACHE_HOME:-$HOME/.cache}/scheduler/tpc/$1-$2
	if [ ! -d "$tpc" ] || { [ ! -d "$tpc_rows" ] && [ ! -x "$generator" ]; }; then
		verdict skipped "$1: set SCHEDULER_DATA, and TPC_GENERATOR"
		return 1
	fi
	[ ! -d "$tpc_rows" ] || return 0
	have_trino && "$generator" "$TRINO_PREFIX" "$1" "$2" "$tpc_rows.$$" && mv "$tpc_rows.$$" "$tpc_rows"
}

# Makes the suite's tables, and lists them in the temporary table "layout".
tpc_tables() {
	cat "$tpc/schema.sql"
	cat <<-EOF
		CREATE TEMP TABLE layout AS
		SELECT name, entry ->> 'key' AS key, entry -> 'indexes' AS indexes
		FROM jsonb_each('$(<"$tpc/layout.json")') e(name, entry);
	EOF
}

# usage: tpc_hashed_tables
# Replaces each table that has a key by one that is partitioned by it.
tpc_hashed_tables() {
	echo "SELECT format('ALTER TABLE %I RENAME TO model', name),
		format('CREATE TABLE %I (LIKE model) PARTITION BY HASH (%I)', name, key),
		'DROP TABLE model' FROM layout WHERE key IS NOT NULL \\gexec"
}

# usage: tpc_fill WHICH_TABLES [WHICH_ROWS]
tpc_fill() {
	cat <<-EOF
		SELECT format('COPY %I FROM %L (FORMAT csv, DELIMITER ''|'') WHERE %s', name,
			'$stage/rows/' || name || '.csv', ${2:-true::text}) FROM layout WHERE $1 \\gexec
		SELECT format('CREATE INDEX ON %I (%s)', name, i)
		FROM layout, jsonb_array_elements_text(indexes) i WHERE $1 \\gexec
		VACUUM (FREEZE, ANALYZE);
	EOF
}

# usage: tpc_load NODES BUCKETS
# Loads one server, on $whole_port, and a cluster whose coordinator is on $PGPORT
# and whose nodes follow it.  Bucket b lies on node b % NODES + 1.
tpc_load() {
	local nodes=$1 buckets=$2 n
	local each="FROM layout, generate_series(0, $buckets - 1) b WHERE key IS NOT NULL"
	local partition="%s_%s PARTITION OF %1\$s FOR VALUES WITH (MODULUS $buckets, REMAINDER %2\$s)"

	# The servers may run as another user, who cannot read the cache folder.
	rm -rf "$stage/rows"
	cp -Rl "$tpc_rows" "$stage/rows" 2>/dev/null || cp -R "$tpc_rows" "$stage/rows"
	start_cluster "$whole_port"
	{ tpc_tables && tpc_fill true; } | PGPORT=$whole_port sql

	sql 'CREATE EXTENSION postgres_fdw'
	for ((n = 1; n <= nodes; n++)); do
		start_cluster $((PGPORT + n))
		PGPORT=$((PGPORT + n)) sql <<-EOF
			$(tpc_tables && tpc_hashed_tables)
			SELECT format('CREATE TABLE $partition', name, b) $each AND b % $nodes + 1 = $n \\gexec
			$(tpc_fill 'key IS NOT NULL' "(SELECT string_agg(format('satisfies_hash_partition(%s, $buckets, %s, %I)',
				name::regclass::oid, b, key), ' OR ') FROM generate_series($n - 1, $buckets - 1, $nodes) b)")
		EOF
		sql "CREATE SERVER n$n FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '$PGHOST',
				port '$((PGPORT + n))', dbname 'postgres', async_capable 'on', fetch_size '10000');
			CREATE USER MAPPING FOR CURRENT_USER SERVER n$n"
	done

	sql >/dev/null <<-EOF
		$(tpc_tables && tpc_hashed_tables)
		SELECT format('CREATE FOREIGN TABLE $partition SERVER n%3\$s', name, b, b % $nodes + 1) $each \\gexec
		$(tpc_fill 'key IS NULL')
		SELECT scheduler.import_partitioned_table(name) FROM layout WHERE key IS NOT NULL;
		UPDATE scheduler.nodes SET cores = 1;
	EOF
}

# usage: cpu_ms PORT
# The processor time that a server and all its processes have used so far.
cpu_ms() {
	local pid children listed=none each stats
	pid=$(head -n 1 "$stage/data$1/postmaster.pid")

	# A child's time passes to its parent when it ends, so none may end meanwhile.
	while children=$(<"/proc/$pid/task/$pid/children") && [ "$children" != "$listed" ]; do
		listed=$children
		stats=$(for each in $pid $children; do cat "/proc/$each/stat" 2>/dev/null || true; done)
	done
	awk -v tick="$(getconf CLK_TCK)" '
		{ sub(/.*\) /, ""); ticks += $12 + $13 + $14 + $15 } END { print ticks * 1000 / tick }' <<<"$stats"
}

# usage: [RUNS=3] tpc_query NAME SETTINGS
# Prints the least time in ms, or "timeout", and leaves the rows in $stage/answer.
tpc_query() {
	local i
	{
		printf '%s;\nSET statement_timeout = %s;\n\\timing on\n' "$2" "${TIMEOUT:-30}000"
		for ((i = 0; i < ${RUNS:-3}; i++)); do
			printf '\\o %s\n%s\n' "$stage/answer" "$(<"$tpc/queries/$1.sql")"
		done
	} | LC_ALL=C sql 2>"$stage/error" | awk '/^Time:/ { print $2 }' | sort -g | sed -n 1p >"$stage/time" || true
	if grep -q 'statement timeout' "$stage/error"; then
		echo timeout
	elif [ -s "$stage/error" ]; then
		cat "$stage/error" >&2
		echo error
	else
		printf '%.0f\n' "$(<"$stage/time")"
	fi
}

# usage: tpc_race NODES
# Runs each query, or those in QUERIES, on one server, through postgres_fdw unless
# FDW=no, and distributed.  Writes their times to $stage/times, a query a line,
# followed by the CPU time of the one server and of each of the cluster's.
tpc_race() {
	local common="SET jit = off; SET work_mem = '64MB'" query port before ports line answer
	ports=$(seq "$PGPORT" $((PGPORT + $1)))
	for port in $ports; do
		PGPORT=$port sql "ALTER DATABASE postgres SET work_mem = '64MB'"
	done
	note "$(printf '%5s %9s %9s %9s   %s' query 'one, ms' fdw ours 'CPU: one, coordinator, nodes')"
	: >"$stage/times"
	for query in ${QUERIES:-$(basename -s .sql "$tpc"/queries/*.sql)}; do
		before=("$(cpu_ms "$whole_port")")
		line=("$query" "$(PGPORT=$whole_port tpc_query "$query" "$common")" -)
		answer=$(sort "$stage/answer" | cksum)
		[ "${FDW:-}" = no ] || line[2]=$(RUNS=1 tpc_query "$query" "$common;
			SET enable_partitionwise_join = on; SET enable_partitionwise_aggregate = on")

		for port in $ports; do before+=("$(cpu_ms "$port")"); done
		line+=("$(tpc_query "$query" "$common; LOAD 'scheduler'; SET scheduler.distribute = strict")")
		for port in $whole_port $ports; do
			line+=($((($(cpu_ms "$port") - before[0]) / ${RUNS:-3})))
			before=("${before[@]:1}")
		done

		note "$(printf '%5s %9s %9s %9s   %s' "${line[@]:0:4}" "${line[*]:4}")"
		if [[ ${line[3]} != [0-9]* ]]; then
			verdict FAILED "query $query: ${line[3]}"
		elif [ "${line[1]}" != timeout ]; then
			echo "${line[*]}" >>"$stage/times"
			[ "$(sort "$stage/answer" | cksum)" = "$answer" ] || verdict FAILED "query $query: the rows differ"
		fi
	done
}

# usage: tpc_total COLUMN
tpc_total() { awk -v c="$1" '{ total += $c } END { print total }' "$stage/times"; }

# The CPU time of the busiest of the cluster's servers, over all queries.
tpc_busiest() {
	awk '{ for (i = 6; i <= NF; i++) if ((total[i] += $i) > most) most = total[i] } END { print most }' "$stage/times"
}

# usage: tpc_none LABEL CONDITION
# Reports the queries that meet an awk condition, which should be none.
tpc_none() {
	local found
	found=$(awk "$2 { printf \" %s\", \$1 }" "$stage/times")
	verdict "$([ -z "$found" ] && echo met || echo MISSED)" "$1:${found:- none}"
}
