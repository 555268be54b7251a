# shellcheck shell=bash
#
# Live queries with a slow node, a greedy tenant, a lost zone and many instances.

sql >/dev/null <<-'EOF'
	\i test/fixtures.sql
	CALL letter_nodes('abc');

	-- It works until no job has come for a second and a half.
	CREATE PROCEDURE public.serve(node text, seconds float8) LANGUAGE plpgsql AS $$
	DECLARE lease bigint;
	BEGIN
		LOOP
			SELECT lease_id INTO lease FROM take(node, 1, '1.5 s');
			EXIT WHEN NOT FOUND;
			PERFORM pg_sleep(seconds), report_lease(lease, 'finished');
		END LOOP;
	END $$;

	CREATE TABLE public.jobs (id int PRIMARY KEY, taken boolean, done timestamptz);
	CREATE PROCEDURE public.serve_table(seconds float8) LANGUAGE plpgsql AS $$
	DECLARE job int;
	BEGIN
		LOOP
			UPDATE jobs SET taken = true
			WHERE id = (SELECT id FROM jobs WHERE NOT taken LIMIT 1 FOR UPDATE SKIP LOCKED)
			RETURNING id INTO job;
			EXIT WHEN NOT FOUND;
			COMMIT;
			PERFORM pg_sleep(seconds);
			UPDATE jobs SET done = clock_timestamp() WHERE id = job;
			COMMIT;
		END LOOP;
	END $$;
EOF

cancel_all() { sql 'SELECT cancel_query(query_id) FROM queries WHERE ended_at IS NULL' >/dev/null; }

# usage: submit_jobs COUNT GROUP
submit_jobs() {
	echo "submit_items(array_fill('job'::text, '{$1}'), options => '{\"resource_group\": \"$2\"}')"
}

# usage: query_ms JOBS
query_ms() {
	sql "SELECT $(submit_jobs "$1" small) AS q \\gset
		SELECT wait_query(:'q') \\gset
		SELECT round(extract(epoch FROM ended_at - submitted_at) * 1000) FROM queries
		WHERE query_id = :'q' AND state = 'finished'"
}

# A job takes 40 ms on a and b, and 400 ms on c: together, 52.5 jobs a second.
sql "CALL serve('a', 0.04)" &
sql "CALL serve('b', 0.04)" &
sql "CALL serve('c', 0.4)" &
ours=$(query_ms 315)
wait
started=$(sql 'INSERT INTO jobs SELECT i, false FROM generate_series(1, 315) i; SELECT now()')
for seconds in 0.04 0.04 0.4; do sql "CALL serve_table($seconds)" & done
wait
at_most 1.25 'jobs with one node of three ten times slower, ms, live / ideal' "$ours" 6000
at_most 1 'the same, live / SKIP LOCKED table' "$ours" \
	"$(sql "SELECT round(extract(epoch FROM max(done) - '$started') * 1000) FROM jobs")"

for node in a b c; do sql "CALL serve('$node', 0.01)" & done
alone=$(query_ms 300)
sql "SELECT $(submit_jobs 300 big) FROM generate_series(1, 50); SELECT pg_sleep(1)" >/dev/null
at_most 2.5 "a small group's query, ms, beside 50 of another group / alone" "$(query_ms 300)" "$alone"
cancel_all
wait

empty_take_us() { latency_us "SELECT FROM take('a');"; }
awake=$(empty_take_us)
for _ in $(seq 80); do sql "SELECT FROM take('b', 1, '60 s')" >/dev/null 2>&1 & done
while [ "$(sql 'SELECT sum(idle_workers) FROM node_activity')" -lt 80 ]; do sleep 0.1; done
at_most 1.1 'an empty take, us, with 80 workers asleep / none' "$(empty_take_us)" "$awake"
sql "SELECT remove_node('b')" >/dev/null
wait

# usage: once_ms STATEMENT
once_ms() { printf '\\o /dev/null\n\\timing on\n%s;\n' "$1" | LC_ALL=C sql | awk '/^Time:/ { print $2 }'; }

sql "CALL letter_nodes('');
	SELECT add_node('n' || i, location => 'z' || i % 3) FROM generate_series(1, 1000) i;
	SELECT take('n1');
	CREATE TABLE keys AS SELECT array_agg('job' || i) AS keys FROM generate_series(1, 1000000) i" >/dev/null
submit=$(once_ms 'SELECT submit_items(keys) FROM keys')
sql "UPDATE nodes SET state = 'down' WHERE location = 'z0'"
at_most 1 'a take after losing a third of 1,000 nodes / the submit of 1,000,000 jobs, ms' \
	"$(once_ms "SELECT take('n1')")" "$submit"
cancel_all

# usage: shuffle_cost SENDERS RECEIVERS
# A new service's time and peak memory for one shuffle, on ten nodes.
shuffle_cost() {
	sql <<-EOF
		\\o /dev/null
		SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE backend_type = 'scheduler service';
		CALL letter_nodes('abcdefghij');
		SELECT add_relation('t', $1, 2), wait_query(submit_items('{}'));
		CREATE FUNCTION pg_temp.peak_kb() RETURNS bigint RETURN (
			SELECT substring(pg_read_file('/proc/' || pid || '/status') FROM 'VmHWM:\\s*(\\d+)')::bigint
			FROM pg_stat_activity WHERE backend_type = 'scheduler service');
		SELECT pg_temp.peak_kb() AS before, clock_timestamp() AS started \\gset
		SELECT submit(plan_of(exchange('gather', 1),
				fragment(exchange('hash', 2), '{"partition_count": $2}'), scan('t')),
			'{"retry_policy": "task", "max_task_splits": 1}');
		DO \$\$ BEGIN LOOP
			PERFORM finish_lease(lease_id, to_jsonb('/spool/' || lease_id)) FROM nodes, take(name);
			EXIT WHEN NOT FOUND;
		END LOOP; END \$\$;
		\\o
		SELECT round(extract(epoch FROM clock_timestamp() - :'started') * 1000) || ' ' || pg_temp.peak_kb() - :before
	EOF
}
read -r few_ms few_kb < <(shuffle_cost 2000 10)
read -r many_ms many_kb < <(shuffle_cost 20000 100)
at_most 13 'a shuffle under task retry, ms, 20,000 to 100 instances / 2,000 to 10' "$many_ms" "$few_ms"
at_most 13 "the same, the service's memory, kB" "$many_kb" "$few_kb"
