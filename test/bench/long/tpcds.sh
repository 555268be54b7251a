# shellcheck shell=bash disable=SC2154,SC2016
#
# The queries of TPC-DS on one server, through postgres_fdw, and distributed.
# SCALE sets the size; see tpc_race for the other variables.

# shellcheck source=test/bench/lib/tpc.sh
. test/bench/lib/tpc.sh
have_tpc tpcds "${SCALE:-0.05}" || return 0
tpc_load 3 6
tpc_race 3

at_most 2 'in total, ours / one server, ms' "$(tpc_total 4)" "$(tpc_total 2)"
tpc_none 'over 10 s, and faster on one server' '$4 > 10000 && $2 < $4'
note "CPU, the busiest server and one server, ms: $(tpc_busiest) and $(tpc_total 5)"
