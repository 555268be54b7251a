# shellcheck shell=bash
#
# Loading a shard map, finding it in the cache, and writing the catalog.

# A million shards with three replicas each, beside a relation of 16.  Foreign
# keys are off, as they would take most of the time.
sql <<'SQL'
SET session_replication_role = replica;
INSERT INTO nodes (node_id, name) SELECT i, 'n' || i FROM generate_series(0, 999) i;
INSERT INTO relations VALUES (1, 'large', 'hash', false, 16), (2, 'small', 'hash', false, 16);
INSERT INTO shards (relation_id, shard_id, bucket, bytes)
SELECT r, 2 * i, i % 16, 1000 + i FROM (VALUES (1, 1000000), (2, 16)) v(r, n), generate_series(1, n) i;
INSERT INTO replicas
SELECT relation_id, shard_id, (abs(hashint8(shard_id)::bigint) + 337 * k) % 1000
FROM shards, generate_series(0, 2) k ORDER BY 1, 2;
VACUUM ANALYZE;
SQL

uncached='SET scheduler.cache_size = 0'
# Reads the map, and nothing of it but one bucket's first shard.
touch_map() { echo "SELECT FROM fragments('{\"fragments\": [{\"id\": 0, \"root\":
	{\"op\": \"scan\", \"relation\": \"$1\", \"buckets\": []}}]}')"; }

count=$(time_ms 'SELECT count(*) FROM replicas' \
	'SET max_parallel_workers_per_gather = 0; SET enable_indexonlyscan = off')
at_most 4 'loading 1,000,000 shards / count(*) of their replicas, ms' \
	"$(time_ms "$(touch_map large)" "$uncached")" "$count"
at_most 150 'loading 1,000,000 shards, bytes / shards' \
	"$(peak_bytes "$(touch_map large)" "$uncached")" 1000000
at_most 0.02 'loading 16 shards beside them / that count, ms' \
	"$(time_ms "$(touch_map small)" "$uncached")" "$count"

note "add_relation, 100,000 buckets of 3 replicas: $(RUNS=1 time_ms \
	"SELECT add_relation('r' || nextval('r'), 100000, 3)" 'CREATE TEMP SEQUENCE r') ms"

# The statistics know nothing of these relations, as after any load.
add_ms() {
	RUNS=1 time_ms "SELECT add_relation('$1' || nextval('r'), $2)" 'CREATE TEMP SEQUENCE r'
}
even=$(add_ms even '20000, 3')
at_most 2 'add_relation, copying a layout of 20,000 buckets / making it, ms' \
	"$(add_ms copy "colocate_with => 'even1'")" "$even"

add_shards_ms() {
	sql "TRUNCATE relations CASCADE; SELECT FROM add_relation('t', distribution => 'random'); ANALYZE" >/dev/null
	RUNS=1 time_ms "SELECT count(add_shard('t', nodes => '{n1,n2}')) FROM generate_series(1, $1)"
}
at_most 5 'add_shard on analyzed empty tables, 4,000 / 1,000 calls, ms' \
	"$(add_shards_ms 4000)" "$(add_shards_ms 1000)"

# The transaction has written, so no call can rely on the snapshot of the last.
route_ms() {
	time_ms "SELECT count(*) FROM generate_series(1, 2000) i, route('r', i % 16)" 'BEGIN; SELECT pg_current_xact_id()'
}
sql "SELECT FROM add_relation('r', 16)" >/dev/null
alone=$(route_ms)
coproc holder { psql -XAtq; }
echo 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM nodes;' >&"${holder[1]}"
read -r _ <&"${holder[0]}"
sql "SELECT 'UPDATE nodes SET lag = ''1 s'' WHERE node_id = 1' FROM generate_series(1, 5000) \gexec"
at_most 1.5 'route behind an old snapshot and 5,000 updates / without, ms' "$(route_ms)" "$alone"
echo '\q' >&"${holder[1]}"
