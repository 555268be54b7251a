# Every plan that the three engines printed keeps the invariants under every
# policy: with its relations assumed, and over skewed shards with a node down.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $data = $ENV{SCHEDULER_DATA};
plan skip_all => 'SCHEDULER_DATA is not set' unless $data;

my @plans;
for my $file (
	glob("$data/{trino,presto}/plans/*.txt"),
	glob("$data/starrocks-output/{explain,costs}.*.txt"),
	glob("$data/starrocks/{,*/,*/*/*/}*.txt"))
{
	my $text = slurp_file($file);
	my @cases = $text =~ /^\[fragment\]\n(.*?)^\[end\]/msg;

	push @plans,
	  map { "(\$f\$$file\$f\$, import_plan(\$p\$$_\$p\$))" }
	  @cases ? @cases : $text;
}
cmp_ok(scalar @plans, '>=', 63 + 55 + 40 + 6, 'the plans were found');

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf('postgresql.conf', q{search_path = 'scheduler, public'});
$node->start;
$node->safe_psql(
	'postgres',
	join "\n",
	'CREATE EXTENSION scheduler;',
	'\i test/fixtures.sql',
	'\i test/invariants.sql',
	'\set ECHO none',
	q{CALL letter_nodes('ABCDE'); SELECT set_node_state('E', 'down');},
	'CREATE TABLE public.plans (file, plan) AS VALUES ' . join(',', @plans));

my $violations = <<'SQL';
SELECT file, policy, violation
FROM plans, unnest('{balanced,presto,starrocks}'::text[]) policy,
     violations(plan, jsonb_build_object('policy', policy, 'assume_relations', true)) violation
SQL
is($node->safe_psql('postgres', $violations), '', 'assumed relations');

# Eight colocated buckets each, and whatever shards a pruned scan names.  A scan
# of files would not read them.
$node->safe_psql('postgres', <<'SQL');
DELETE FROM plans WHERE plan @? '$.**.external';
CREATE TEMP VIEW scans AS
SELECT op->>'relation' AS name, op->'shards' AS listed
FROM plans, operators(plan) WHERE op ? 'relation';
INSERT INTO relations (name, bucket_count, colocation_group)
SELECT DISTINCT name, 8, 'g' FROM scans;
INSERT INTO shards (relation_id, shard_id, bucket, bytes)
SELECT DISTINCT relation_id, id, id % 8, 1000 / (1 + (id + relation_id) % 8)
FROM scans JOIN relations USING (name),
     LATERAL (SELECT generate_series(0, 7) UNION SELECT jsonb_array_elements(listed)::int) ids(id);
INSERT INTO replicas
SELECT relation_id, shard_id, node_id FROM shards, nodes WHERE (bucket + node_id) % 5 < 3;
SQL
is($node->safe_psql('postgres', $violations), '', 'relations in the catalog');

done_testing();
