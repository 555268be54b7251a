# shellcheck shell=bash disable=SC2034
#
# The readers of profiles take time in proportion to the text: each shape is
# diagnosed at two sizes, one four times the other.

sql <<'EOF'
INSERT INTO nodes (name, host, port) SELECT 'w' || i, 'h' || i, 9060 FROM generate_series(1, 1000) i;
CREATE TABLE public.profiles (shape text, n integer, text text);
ALTER TABLE public.profiles ALTER text SET STORAGE EXTERNAL;

INSERT INTO public.profiles
SELECT shape, n, head || string_agg(format(item, i, 1 + i % 1000), '' ORDER BY i) || tail
FROM (VALUES
	('fragments', '', E'Fragment %s:\n- InstanceNum: 3\nOLAP_SCAN (plan_node_id=%1$s):\n'
		'- Table: t%1$s\n- PullRowNum: 9M\n- __MAX_OF_PullRowNum: 8M\n', ''),
	('instances', E'Fragment 0:\n', E'Instance %s:\n- Address: h%s:9060\nOLAP_SCAN (plan_node_id=0):\n- PullRowNum: %1$s\n', ''),
	('hosts', E'OLAP_SCAN (plan_node_id=0):\nPerTableScanStats:\n', E'Table: t%s:\nHost: h%s:9060:\n- ScanRows: 5\n', ''),
	('analyzed operators', E'Fragment 1 [SINGLE]\n    CPU: 1s\n    Output layout: []\n    Output partitioning: SINGLE []\n    - Union => []\n',
		E'        - Values => []\n                CPU: 1ms, Scheduled: 2ms, Output: %s rows (9B)\n', ''),
	('tasks', '{"outputStage": {"plan": {"id": "0", "root": {"@type": "values"}, "partitioning": {"connectorHandle": {}},'
		'"partitioningScheme": {"partitioning": {"handle": {"connectorHandle": {}}}}}, "tasks": [',
		'{"taskStatus": {"taskId": "q.0.%s.0", "nodeId": "w%s"}, "stats": {"processedInputPositions": %1$s}},', '{}]}}')
	) v (shape, head, item, tail), unnest('{25000, 100000}'::integer[]) n, generate_series(1, n) i
GROUP BY shape, n, head, tail;
EOF

RUNS=${RUNS:-3}
diagnose_ms() {
	time_ms "SELECT count(*) FROM public.profiles, diagnose(text) WHERE shape = '$1' AND n = $2"
}

for shape in fragments instances hosts 'analyzed operators' tasks; do
	at_most 6 "100,000 $shape / 25,000, ms" "$(diagnose_ms "$shape" 100000)" "$(diagnose_ms "$shape" 25000)"
done

gigabytes=2
# shellcheck source=test/bench/lib/limits.sh
. test/bench/lib/limits.sh

given text "repeat(E'X (plan_node_id=0):\\n', 1000000)"
allowed '1,000,000 measurements' 'diagnose(text)'
given text "repeat(E'X (plan_node_id=0):\\n', 1000001)"
refused 'one more' 'diagnose(text)'
