# shellcheck shell=bash disable=SC2154,SC2016
#
# The queries of TPC-H on one server, through postgres_fdw, and distributed.
# SCALE and NODES set the size; see tpc_race for the other variables.

# shellcheck source=test/bench/lib/tpc.sh
. test/bench/lib/tpc.sh
have_tpc tpch "${SCALE:-0.3}" || return 0
nodes=${NODES:-3}
tpc_load "$nodes" 6
tpc_race "$nodes"

at_most 1 'in total, ours / one server, ms' "$(tpc_total 4)" "$(tpc_total 2)"
at_most 1.5 'geometric mean, ours / one server' \
	"$(awk '{ sum += log($4 / $2) } END { printf "%.2f", exp(sum / NR) }' "$stage/times")" 1
[ "${FDW:-}" = no ] || tpc_none 'slower than through postgres_fdw' '$3 != "timeout" && $4 > $3'
at_most "$([ "$nodes" -ge 6 ] && echo 0.3 || echo 0.5)" \
	'CPU, the busiest server / one server, ms' "$(tpc_busiest)" "$(tpc_total 5)"

sql "ALTER DATABASE postgres SET session_preload_libraries = scheduler"
lookup='\set key random(1, 1000000)
SELECT * FROM orders WHERE o_orderkey = :key'
for protocol in simple prepared; do
	for mode in strict off; do
		for _ in 1 2 3; do
			PGOPTIONS="-c scheduler.distribute=$mode" tps "$lookup" -M "$protocol" -c 4 -j 2
		done | median >"$stage/$mode"
	done
	at_least 1 "lookups by key, $protocol, ours / postgres_fdw, tps" "$(<"$stage/strict")" "$(<"$stage/off")"
done

first_rows() { RUNS=21 time_ms "SELECT * FROM $1 LIMIT 10" 'SET scheduler.distribute = strict'; }
at_most 2 'LIMIT 10, lineitem / supplier, which is 600 times smaller, ms' \
	"$(first_rows lineitem)" "$(first_rows supplier)"
