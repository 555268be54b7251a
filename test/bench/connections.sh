# shellcheck shell=bash disable=SC2154,SC2016
#
# Many more sessions than the nodes allow connections: 60 sessions, and three
# nodes with max_connections = 20.  No statement may fail or warn.

sql 'CREATE EXTENSION postgres_fdw'
cat "$TEMP_CONFIG" - <<<'max_connections = 20' >"$stage/small.conf"
for n in 1 2 3; do
	TEMP_CONFIG=$stage/small.conf start_cluster $((5432 + n))
	PGPORT=$((5432 + n)) sql 'CREATE TABLE part AS SELECT generate_series(1, 10000) AS i'
	sql "CREATE SERVER n$n FOREIGN DATA WRAPPER postgres_fdw
			OPTIONS (host '$PGHOST', port '$((5432 + n))', dbname 'postgres');
		CREATE USER MAPPING FOR CURRENT_USER SERVER n$n;
		SELECT add_node('n$n', server => 'n$n', cores => 4)" >/dev/null
done
sql "SELECT add_relation('t', buckets => 12, replicas => 1); UPDATE shards SET path = 'part'" >/dev/null

# usage: crowd LABEL CALL
# The call returns one count for each bucket.  Three sessions fit in the budget.
crowd() {
	local script="SELECT 1 / (sum(n) = 120000)::int FROM $2 AS part(n bigint)" clients output
	local -A rate
	for clients in 60 3; do
		output=$(pgbench -n -c "$clients" -T "${DURATION:-10}" -f <(echo "$script") 2>&1) || output+=' error'
		if grep -qiE 'error|warning|abort' <<<"$output"; then
			verdict FAILED "$1, $clients sessions: $(grep -im1 -E 'error|warning|abort' <<<"$output")"
			return
		fi
		rate[$clients]=$(awk '$1 == "tps" { print $3 }' <<<"$output")
	done
	verdict met "$1: none of 60 sessions fails"
	note "statements a second: ${rate[60]} with 60 sessions, ${rate[3]} with 3"
}

crowd run 'run($$SELECT count(*) FROM {t}$$)'
crowd run_plan 'run_plan($${"fragments": [
	{"id": 0, "partitioning": "coordinator", "sql": "TABLE {#1}",
	 "root": {"op": "exchange", "id": 1, "type": "gather", "from": [1]}},
	{"id": 1, "root": {"op": "scan", "relation": "t"}, "sql": "SELECT count(*) FROM {t}",
	 "columns": [{"name": "n", "type": "bigint"}]}]}$$)'
