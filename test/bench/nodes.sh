# shellcheck shell=bash disable=SC2154,SC2016
#
# run() against postgres_fdw, on the same three nodes: 12 buckets, 2 replicas.
# Each has one connection to a node.  ROWS sets the number of orders.

rows=${ROWS:-1200000}
tables='
	CREATE TABLE orders (id bigint, customer_id int, status int, total numeric, note text)
		PARTITION BY HASH (customer_id);
	CREATE TABLE customers (customer_id int, region int) PARTITION BY HASH (customer_id);'

# usage: for_shards FORMAT [CONDITION]
# A statement for each shard, formatted from its table, bucket and first node.
for_shards() {
	echo "SELECT format('$1', t, b, b % 3 + 1) FROM unnest('{orders,customers}'::text[]) t,
		generate_series(0, 11) b WHERE ${2:-true} \\gexec"
}
partition='%s_%s PARTITION OF %1$s FOR VALUES WITH (MODULUS 12, REMAINDER %2$s)'

sql 'CREATE EXTENSION postgres_fdw'
for n in 1 2 3; do
	start_cluster $((5432 + n))
	PGPORT=$((5432 + n)) sql <<-EOF
		$tables
		$(for_shards "CREATE TABLE $partition")
		INSERT INTO orders SELECT i, i % 50000, i % 7, i % 1000 / 10.0, md5(i::text)
			FROM generate_series(1, $rows) i;
		INSERT INTO customers SELECT i, i % 20 FROM generate_series(0, 49999) i;
		$(for_shards 'DROP TABLE %s_%s' "b % 3 = $n % 3")
		CREATE TABLE settings AS SELECT 1 AS id, 'value' AS note;
		VACUUM ANALYZE;
	EOF
	sql "CREATE SERVER n$n FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '$PGHOST',
			port '$((5432 + n))', dbname 'postgres', async_capable 'on', fetch_size '50000');
		CREATE USER MAPPING FOR CURRENT_USER SERVER n$n"
done
sql >/dev/null <<-EOF
	$tables
	$(for_shards "CREATE FOREIGN TABLE $partition SERVER n%3\$s")
	CREATE FOREIGN TABLE settings (id int, note text) SERVER n1;
	ANALYZE orders, customers, settings;
	SELECT import_partitioned_table('orders'), import_partitioned_table('customers');
	INSERT INTO replicas SELECT relation_id, shard_id, node_id
		FROM shards JOIN nodes ON name = 'n' || (bucket + 1) % 3 + 1;
	SELECT refresh_sizes('orders'), refresh_sizes('customers');
	INSERT INTO relations (name, bucket_count) VALUES ('settings', 1);
	SELECT add_shard('settings', 0, 'settings', '{n1}');
EOF
PGOPTIONS+=' -c jit=off -c work_mem=64MB -c enable_partitionwise_join=on -c scheduler.trust_copies=on'

# usage: race TARGET LABEL THEIRS OURS
# postgres_fdw gets the faster of partitionwise aggregation on and off.
race() {
	local theirs
	[ "$(sql "$3" | sort | cksum)" = "$(sql "$4" | sort | cksum)" ] ||
		verdict FAILED "$2: the results differ"
	theirs=$(for setting in on off; do
		time_ms "$3" "SET enable_partitionwise_aggregate = $setting"
	done | sort -g | sed -n 1p)
	at_least "$1" "$2, postgres_fdw / run, ms" "$theirs" "$(time_ms "$4")"
}

scan=('SELECT id, total, note FROM orders WHERE status = 3'
	'SELECT * FROM run($$SELECT id, total, note FROM {orders} WHERE status = 3$$)
		AS part(id bigint, total numeric, note text)')
race 1 'filtered scan' "${scan[@]}"

race 3 'grouped aggregate' \
	'SELECT status, count(*), sum(total) FROM orders GROUP BY 1' \
	'SELECT status, sum(n), sum(total) FROM run($$
		SELECT status, count(*), sum(total) FROM {orders} GROUP BY 1$$)
		AS part(status int, n bigint, total numeric) GROUP BY 1'

race 3 'grouped aggregate over a colocated join' \
	'SELECT region, count(*), sum(total) FROM orders JOIN customers USING (customer_id) GROUP BY 1' \
	'SELECT region, sum(n), sum(total) FROM run($$
		SELECT region, count(*), sum(total) FROM {orders} JOIN {customers} USING (customer_id) GROUP BY 1$$)
		AS part(region int, n bigint, total numeric) GROUP BY 1'

# The two take turns in one session, so that other load falls on both alike.
pgbench -n -M prepared -T 10 -l --log-prefix="$stage/calls" \
	-f <(echo 'SELECT * FROM run($$SELECT id, note FROM {settings}$$) AS part(id int, note text)') \
	-f <(echo 'SELECT id, note FROM settings') >/dev/null
call_us() { awk -v script="$1" '$4 == script { print $3 }' "$stage"/calls.* | median; }
at_most 1 'one-bucket call, run / postgres_fdw, median us' "$(call_us 0)" "$(call_us 1)"

every='SELECT count(*) FROM run($$SELECT note FROM {orders} WHERE status < %d$$) AS part(note text)'
# shellcheck disable=SC2059
at_most 1.5 'peak memory, all rows / a seventh of them, bytes' \
	"$(peak_bytes "$(printf "$every" 7)" "SET work_mem = '1MB'")" \
	"$(peak_bytes "$(printf "$every" 1)" "SET work_mem = '1MB'")"

# Idle nodes must not search a busy node's whole queue for work after each shard.
for n in 4 5 6 7 8 9 10 11; do sql "SELECT add_node('idle$n', server => 'n2')" >/dev/null; done
sql "INSERT INTO relations (name) VALUES ('many');
	SELECT count(add_shard('many', path => 'settings', nodes => '{n1}')) FROM generate_series(1, 20000)" >/dev/null
many='SELECT count(*) FROM run($$TABLE {many}$$) AS part(id int, note text)'
on_one=$(RUNS=1 time_ms "$many")
sql "SELECT move_replica('many', n, 'n1', 'idle' || n) FROM generate_series(4, 11) n" >/dev/null
at_most 1.5 '20,000 shards, with eight on other nodes / all on one, ms' "$(RUNS=1 time_ms "$many")" "$on_one"

# Slows n1 by letting its processes run for 2 ms in every 20.  That is a tenth of
# its speed only on an idle machine, so the slowdown is measured too.
on_n1() { PGPORT=5433 time_ms "${scan[0]}" 'SET max_parallel_workers_per_gather = 0'; }
unslowed=$(on_n1)
perl -e '
	my $list = "/proc/$ARGV[0]/task/$ARGV[0]/children";
	$SIG{TERM} = sub { $done = 1 };
	until ($done) {
		open my $file, "<", $list or last;
		my @pids = split " ", <$file>;
		kill STOP => @pids;
		select undef, undef, undef, 0.018;
		kill CONT => @pids;
		select undef, undef, undef, 0.002;
	}' "$(head -n 1 "$stage/data5433/postmaster.pid")" &
throttle=$!
trap 'kill "$throttle"; wait "$throttle"' EXIT
note "the scan on n1 alone, slowed and not, ms: $(on_n1) and $unslowed"
race 2 'filtered scan with one node slowed' "${scan[@]}"
