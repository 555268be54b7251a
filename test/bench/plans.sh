# shellcheck shell=bash disable=SC2154,SC2016
#
# run_plan() on three nodes, against one server with the same rows: the plans in
# test/bench/plans for queries derived from TPC-H, and a shuffle of lineitem.
# SCALE sets the size.

# shellcheck source=test/bench/lib/tpc.sh
. test/bench/lib/tpc.sh
have_tpc tpch "${SCALE:-0.3}" || return 0
tpc_load 3 6
sql 'SELECT refresh_sizes(name) FROM relations' >/dev/null
ports=$(seq "$PGPORT" $((PGPORT + 3)))
for port in $whole_port $ports; do
	PGPORT=$port sql "ALTER DATABASE postgres SET work_mem = '64MB'; ALTER DATABASE postgres SET jit = off"
done

# usage: total_cpu_ms PORT...
total_cpu_ms() { for port; do cpu_ms "$port"; done | awk '{ total += $1 } END { print total }'; }

# usage: race TARGET LABEL QUERY CALL
race() {
	[ "$(PGPORT=$whole_port sql "$3")" = "$(sql "$4")" ] || verdict FAILED "$2: the rows differ"
	at_most "$1" "$2, run_plan / one server, ms" "$(time_ms "$4")" "$(PGPORT=$whole_port time_ms "$3")"
}

declare -A results=([03]='a bigint, b numeric, c date, d int' [05]='a bpchar, b numeric'
	[09]='a bpchar, b numeric, c numeric' [13]='a bigint, b bigint')
for query in 03 05 09 13; do
	race 1.1 "query $query" "$(tr -d ';' <"$tpc/queries/$query.sql")" \
		"SELECT * FROM run_plan(\$\$$(<"test/bench/plans/$query.json")\$\$) AS t(${results[$query]})"
done

# usage: regroup AGGREGATE ROWS
# Sends every row to the instance for its part, which groups them.
regroup() {
	cat <<-EOF
		SELECT sum(parts), sum(total) FROM run_plan('{"fragments": [
			{"id": 0, "root": {"op": "exchange", "id": 1, "type": "hash", "from": [1]},
			 "sql": "SELECT count(*), sum(total) FROM (SELECT $1 AS total FROM {#1} GROUP BY l_partkey) parts"},
			{"id": 1, "root": {"op": "scan", "relation": "lineitem"}, "sql": "$2", "hash_by": ["l_partkey"],
			 "columns": [{"name": "l_partkey", "type": "int"}, {"name": "l_suppkey", "type": "int"},
				{"name": "l_quantity", "type": "numeric(15,2)"}]}]}') AS t(parts bigint, total numeric)
	EOF
}

# One server can sum in parallel without moving a row, but cannot count distinct values so.
every='SELECT l_partkey, l_suppkey, l_quantity FROM {lineitem}'
for total in 'sum(l_quantity) + max(l_suppkey)' 'sum(l_quantity) + count(DISTINCT l_suppkey)'; do
	race 1 "lineitem rehashed for $total" \
		"SELECT count(*), sum(total) FROM (SELECT $total AS total FROM lineitem GROUP BY l_partkey) parts" \
		"$(regroup "$total" "$every")"
done

total='sum(l_quantity) + max(l_suppkey)'
# shellcheck disable=SC2086
before=("$(cpu_ms "$PGPORT")" "$(total_cpu_ms $ports)")
time_ms "$(regroup "$total" "$every")" >/dev/null
# shellcheck disable=SC2086
at_most 0.15 "the coordinator's share of the CPU, ms" \
	$(($(cpu_ms "$PGPORT") - before[0])) $(($(total_cpu_ms $ports) - before[1]))

times='SELECT l_partkey * 10 + i, l_suppkey, l_quantity FROM {lineitem}, generate_series(1, %d) i'
# shellcheck disable=SC2059
at_most 12 'ten times the rows / once, ms' \
	"$(RUNS=1 time_ms "$(regroup "$total" "$(printf "$times" 10)")")" \
	"$(time_ms "$(regroup "$total" "$(printf "$times" 1)")")"
