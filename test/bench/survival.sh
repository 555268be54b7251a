# shellcheck shell=bash
#
# What lost and slow nodes cost a simulated query, and what coping costs the scheduler.

sql <test/fixtures.sql >/dev/null
sql <<'EOF' >/dev/null
CREATE FUNCTION public.one_query(plan jsonb, failures jsonb DEFAULT '[]') RETURNS jsonb
RETURN jsonb_build_object('queries', jsonb_build_array(jsonb_build_object('plan', plan)), 'failures', failures);

CREATE FUNCTION public.latency(workload jsonb, options jsonb) RETURNS float8
RETURN (SELECT round(latency_ms) FROM simulate_queries(workload, options) WHERE state = 'finished' ORDER BY query_no DESC LIMIT 1);

-- The join is "slowdown" times as slow as the scans, and yields little.
CREATE FUNCTION public.shuffle_join(slowdown int, members jsonb, failures jsonb) RETURNS jsonb
RETURN jsonb_build_object('output_ratio', 0.5, 'failures', failures, 'queries', jsonb_build_array(jsonb_build_object(
	'plan', plan_of(exchange('gather', 1), joined('inner', 'partitioned', exchange('hash', 2), exchange('hash', 3)),
					fragment(scan('facts'), members), fragment(scan('others'), members)),
	'costs', jsonb_build_array(jsonb_build_object('fragment_id', 1, 'slowdown', slowdown, 'output_ratio', 0.0001)))));

SELECT add_node('n' || i, cores => 2) FROM generate_series(1, 10) i;
SELECT add_relation('facts', 2000, 3, shard_bytes => 100000000);
SELECT add_relation('others', 500, 3, shard_bytes => 100000000);
EOF

# usage: lose_a_node LABEL POLICY SLOWDOWN MEMBERS
# The worst of the ten nodes to lose.  A restart runs on nine, after the wasted half.
lose_a_node() {
	local options="'{\"policy\": \"$2\", \"retry_policy\": \"task\"}'" calm
	calm=$(sql "SELECT latency(shuffle_join($3, '$4', '[]'), $options)")
	at_most 1.3 "$2: a join that loses 1 of 10 nodes halfway, $1 / no loss, simulated ms" \
		"$(sql "SELECT max(latency(shuffle_join($3, '$4', jsonb_build_array(
			jsonb_build_object('node', name, 'at_ms', $calm / 2))), $options)) FROM nodes")" "$calm"
	note "a whole restart instead: $(sql "SELECT round(0.5 +
		latency(shuffle_join($3, '$4', '[{\"node\": \"n1\"}]'), $options)::numeric / $calm, 2)")"
}
for policy in balanced starrocks presto; do lose_a_node 'while it scans' $policy 1 '{}'; done
lose_a_node 'while it joins deterministic scans' balanced 6 '{"deterministic": true}'

# Here all of the join must run again, on nine nodes, which alone makes 1.33.
lose_a_node 'while it joins scans that may differ' balanced 6 '{}'

# A shard takes a second.  The nodes have four runners each, and 2.1 times one's speed in all.
sql <<'EOF' >/dev/null
TRUNCATE nodes, relations, shards, replicas;
SELECT add_node('n' || i, cores => 2) FROM generate_series(1, 3) i;
SELECT add_relation('jobs', 840, external => true, shard_bytes => 100000000);
SELECT add_relation('few', 120, external => true, shard_bytes => 100000000);
EOF
at_most 1.25 'jobs on three nodes, one ten times slower / the ideal, simulated ms' \
	"$(sql "SELECT latency(one_query(plan_of(scan('jobs')), '[{\"node\": \"n1\", \"slowdown\": 10}]'), '{}')")" 100000

small="jsonb_build_object('plan', plan_of(scan('few')), 'arrival_ms', 5000, 'options', '{\"resource_group\": \"small\"}'::jsonb)"
big="jsonb_build_object('plan', plan_of(scan('few')), 'repeat', 50, 'options', '{\"resource_group\": \"big\"}'::jsonb)"
at_most 2.5 "a small group's query beside another's 50 / alone, simulated ms" \
	"$(sql "SELECT latency(jsonb_build_object('queries', jsonb_build_array($big, $small)), '{}')")" \
	"$(sql "SELECT latency(jsonb_build_object('queries', jsonb_build_array($small)), '{}')")"

# An instance for each shard, all feeding a shuffle.
sql <<'EOF' >/dev/null
TRUNCATE nodes, relations, shards, replicas;
SELECT add_node('n' || i, cores => 4) FROM generate_series(1, 100) i;
SELECT add_relation('s20000', 20000, 3), add_relation('s200000', 200000, 3);
EOF
shuffle() {
	echo "SELECT count(*) FROM simulate_queries(one_query(plan_of(exchange('gather', 1), exchange('hash', 2), scan('s$1'))),
		'{\"retry_policy\": \"task\", \"max_task_splits\": 1}')"
}
at_most 13 'task retry: 200,000 / 20,000 instances, ms' "$(time_ms "$(shuffle 200000)")" "$(time_ms "$(shuffle 20000)")"
at_most 13 'task retry: 200,000 / 20,000 instances, bytes' "$(peak_bytes "$(shuffle 200000)")" "$(peak_bytes "$(shuffle 20000)")"
