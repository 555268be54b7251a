# The balanced policy on instances with proven optima, and against the other
# policies on the engines' own plans.

use strict;
use warnings;

use File::Find;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $data = $ENV{SCHEDULER_DATA};
plan skip_all => 'SCHEDULER_DATA is not set' unless $data;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init(extra => [ '--encoding=UTF8', '--no-locale' ]);
$node->start;

sub query
{
	my ($sql) = @_;
	return $node->safe_psql('postgres',
		"SET search_path = scheduler, public; SET jit = off; $sql");
}

sub rows
{
	my (@texts) = @_;
	return join ",\n", map { "(\$sample\$$_\$sample\$)" } @texts;
}

sub engine_plans
{
	my @texts;
	my $visit = sub {
		return
		  unless m{/(starrocks|plans)/.*\.txt$}
		  && !/\.(cli|analyze)|runtime_nodes/;

		my $text = slurp_file($_);
		my @cases = $text =~ /^\[fragment\]\n(.*?)^\[end\]/msg;
		push @texts, @cases ? @cases : $text;
	};
	find({ wanted => $visit, no_chdir => 1, follow => 1 }, "$data/");
	my @sorted = sort @texts;
	return @sorted;
}

my $instances = rows(split /\n/, slurp_file("$data/placement/weighted.jsonl"));
my ($count, $mean, $worst, $false_bounds) = split /\|/, query(
	q{
CREATE EXTENSION scheduler;
CREATE FUNCTION public.solve(instance jsonb, OUT highest float8, OUT bound float8)
LANGUAGE sql AS $$
	DELETE FROM nodes;
	INSERT INTO nodes (node_id, name, capacity, state)
	SELECT n - 1, n - 1, capacity::float8,
		   CASE WHEN instance -> 'down' @> to_jsonb(n - 1) THEN 'down' ELSE 'active' END
	FROM jsonb_array_elements(instance -> 'capacities') WITH ORDINALITY AS c(capacity, n);
	SELECT max(load), max(lower_bound)
	FROM node_loads(jsonb_build_object('fragments', jsonb_build_array(jsonb_build_object(
		'id', 0, 'root', jsonb_build_object('op', 'scan', 'splits', (
			SELECT jsonb_agg(jsonb_build_object('bytes', split -> 0,
				'hosts', ARRAY(SELECT jsonb_array_elements_text(split -> 1))))
			FROM jsonb_array_elements(instance -> 'splits') AS split))))));
$$;
SELECT count(*), avg(highest / optimum), max(highest / optimum),
	   count(*) FILTER (WHERE bound > optimum OR highest < optimum)
FROM (VALUES } . $instances . q{) AS v(line), solve(line::jsonb),
	 float8(line::jsonb -> 'optimum') AS optimum});

note "over the optimum: mean $mean, worst $worst";
is($count, 60, 'every instance is solved');
cmp_ok($mean, '<=', 1.01, 'the mean is near the optimum');
cmp_ok($worst, '<=', 1.05, 'the worst is near the optimum');
is($false_bounds, 0, 'the optimum lies between the bound and the result');

query(
	q{
CREATE TABLE public.plans AS
SELECT row_number() OVER () AS id, import_plan(text) AS plan
FROM (VALUES } . rows(engine_plans()) . q{) AS v(text);

-- The relations of a plan, in one colocation group and with three replicas.
CREATE FUNCTION public.lay_out(plan jsonb, nnodes int, size text, is_external bool)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	buckets int := coalesce(
		jsonb_path_query_first(plan, 'strict $.fragments[*] ? (@.bucket_count > 0).bucket_count')::int, 18);
BEGIN
	DELETE FROM relations;
	DELETE FROM nodes;
	INSERT INTO nodes (node_id, name) SELECT i, 'n' || i FROM generate_series(1, nnodes) AS i;
	INSERT INTO relations (name, distribution, bucket_count, colocation_group, external)
	SELECT DISTINCT name #>> '{}', 'hash', buckets, 'g', is_external
	FROM jsonb_path_query(plan, 'strict $.** ? (@.op == "scan").relation', silent => true) AS name;
	EXECUTE format('INSERT INTO shards (relation_id, shard_id, bucket, bytes)
					SELECT relation_id, relation_id * 1000 + b, b, %s
					FROM relations, generate_series(0, $1 - 1) AS b', size) USING buckets;
	INSERT INTO replicas (relation_id, shard_id, node_id)
	SELECT relation_id, shard_id, node_id
	FROM shards, LATERAL (SELECT node_id FROM nodes
						  ORDER BY md5(bucket || ' ' || node_id) LIMIT 3) AS holders;
END
$$;

-- A plan's tablet ids mean nothing in that layout.
UPDATE plans SET plan = regexp_replace(plan::text, ', "shards": \[[^]]*\]', '', 'g')::jsonb;

-- Nor does it matter there whether the engine read files.
UPDATE plans SET plan = replace(plan::text, '"external": true', '"external": false')::jsonb;

-- Slices of files would balance better than any choice of whole ones.
UPDATE plans SET plan = replace(plan::text, '"op": "scan"', '"op": "scan", "splittable": false')::jsonb;

CREATE FUNCTION public.highest(plan jsonb, policy text) RETURNS float8 LANGUAGE sql VOLATILE
RETURN (SELECT max(load) FROM node_loads(plan, jsonb_build_object('policy', policy)));

CREATE FUNCTION public.race(plan jsonb, nnodes int, size text, is_external bool,
							OUT balanced float8, OUT starrocks float8, OUT presto float8)
LANGUAGE sql AS $$
	SELECT lay_out(plan, nnodes, size, is_external);
	SELECT highest(plan, 'balanced'), highest(plan, 'starrocks'), highest(plan, 'presto');
$$;
});

my %sizes = (
	skewed => '1e6 * exp(6 * random())',
	alike => '1e7 * (10 + random())');

for my $case (
	[ 'skewed', 7, 'false' ],
	[ 'alike', 4, 'false' ],
	[ 'skewed', 3, 'true' ],
	[ 'alike', 7, 'true' ])
{
	my ($size, $nodes, $external) = @$case;
	my $name = "$size sizes, $nodes nodes, external $external";
	my ($plans, $lost, @ratios) = split /\|/, query(
		qq{SELECT FROM setseed(0);
		   SELECT count(*), string_agg(format('%s: %s', id, balanced / least(starrocks, presto)), ', ')
					  FILTER (WHERE balanced > least(starrocks, presto)),
				  avg(balanced / starrocks), avg(balanced / presto)
		   FROM plans, race(plan, $nodes, '$sizes{$size}', $external) WHERE balanced > 0}
	);

	note "$name: mean ratios to starrocks and presto @ratios";
	cmp_ok($plans, '>', 100, "$name: the plans read data");
	is($lost, '', "$name: no other policy has a lower highest load");
}

done_testing();
