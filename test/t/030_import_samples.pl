# Imports real output of StarRocks, Trino and Presto: whole, in each client's
# form, and cut short.  Every plan must schedule under every policy.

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
		"SET search_path = scheduler, public; $sql");
}

# Rows for the table of samples.  A golden file may hold several plans.
sub samples
{
	my @rows;
	my $visit = sub {
		my $name = substr($_, length($data) + 1);
		return
		  unless -f && $name =~ m{^(starrocks|profiles|(trino|presto)/plans)};
		return if $name =~ /\.(md|sql|observed\.json)$/;

		my $text = slurp_file($_);
		my @texts = $text =~ /^\[fragment\]\n(.*?)^\[end\]/msg;
		push @rows, "('$name', \$sample\$$_\$sample\$)"
		  for @texts ? @texts : $text;
	};
	find({ wanted => $visit, no_chdir => 1, follow => 1 }, "$data/");
	return join ",\n", @rows;
}

query(
	q{
CREATE EXTENSION scheduler;
CREATE TABLE public.samples (name text, text text);
INSERT INTO samples VALUES } . samples() . q{;

CREATE TABLE public.plans AS
SELECT name, text, import_plan(text) AS plan FROM samples
WHERE name !~ 'vertical|tablets|runtime_nodes|profiles' AND (name !~ '\.json' OR name ~ 'query_info');

-- The value of an expression over $1, or the error that it raises.
CREATE FUNCTION public.attempt(expression text, argument anyelement) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
	result text;
BEGIN
	EXECUTE 'SELECT ' || expression INTO result USING argument;
	RETURN result;
EXCEPTION WHEN OTHERS THEN
	RETURN SQLSTATE || ' ' || SQLERRM;
END
$$;
});

is( query(
		q{SELECT plan ->> 'engine', count(*) FROM plans
		  WHERE name !~ 'cli|analyze|json' GROUP BY 1 ORDER BY 1}),
	"presto|55\nstarrocks|46\ntrino|63",
	'every plan imports, and its engine is recognised');

is( query(
		q{SELECT count(*), count(*) FILTER (WHERE form.plan = bare.plan)
		  FROM plans form JOIN plans bare ON bare.name = regexp_replace(form.name, '\.cli.*', '.txt')
		  WHERE form.name ~ '\.cli'}),
	'10|10',
	"each of the CLI's forms equals the bare text");

is( query(
		q{SELECT DISTINCT attempt('import_plan($1)', text) FROM samples
		  WHERE name ~ '\.json' AND name !~ 'query_info'}),
	'0A000 cannot import the output of EXPLAIN (FORMAT JSON)',
	'FORMAT JSON is refused');

# Past the last operator's heading, what is lost may not matter.
is( query(
		q{SET client_min_messages = error;
		  SELECT name, cut, result
		  FROM plans,
			   LATERAL (SELECT generate_series(0, length(text), length(text) / 30)
						UNION SELECT length(text) - generate_series(1, 300)
						WHERE name ~ 'hive|schema_scan|q6|q3|odd') c (cut),
			   attempt('import_plan($1)', left(text, cut)) result
		  WHERE result <> plan::text AND result !~ '^(22P02|0A000)'}),
	'',
	'a text cut anywhere is refused, or gives the whole plan');

is( query(
		q{BEGIN;
		  SELECT FROM samples, import_nodes(text) WHERE name ~ 'vertical';
		  SELECT node_id, name, host, port, exchange_port, role, state, cores FROM nodes ORDER BY 1;
		  INSERT INTO nodes (node_id, name) VALUES (10002, 'a'), (10006, 'b');
		  SELECT FROM samples, import_shards('t', text) WHERE name ~ 'tablets';
		  SELECT shard_id, bucket, bytes, row_count, array_agg(node_id ORDER BY node_id)
		  FROM shards JOIN replicas USING (shard_id) WHERE healthy GROUP BY 1, 2, 3, 4;
		  ROLLBACK}),
	"10003|10003|127.0.0.1|9060|8060|compute|active|\n"
	  . "10007|10007|127.0.0.1|9060|8060|storage|active|16\n"
	  . '29502429||784|0|{10002,10006,10007}',
	"StarRocks' listings import");

for my $cluster ([ presto => 18180 ], [ trino => 18080 ])
{
	my ($engine, $port) = @$cluster;
	is( query(
			qq{SELECT FROM samples, import_nodes(text) WHERE name ~ '^$engine.*runtime_nodes';
			   SELECT string_agg(format('%s %s', name, port - $port), ', ' ORDER BY port),
					  count(*) FILTER (WHERE role = 'coordinator') FROM nodes}
		),
		'coordinator 0, worker-1 1, worker-2 2, worker-3 3|1',
		"the nodes of $engine import");
}

for my $policy (qw(starrocks presto balanced))
{
	is( query(
			qq{SELECT name, result FROM plans, attempt(\$\$
				   count(*) = jsonb_array_length(\$1 -> 'fragments') AND min(instance_count) > 0
				   FROM fragments(\$1, '{"policy": "$policy", "assume_relations": true}')\$\$, plan) result
			   WHERE result <> 'true'}),
		'',
		"every plan schedules under the $policy policy");
}

# The samples' queries are small or even, so none has skew worth a finding.
is( query(
		q{SELECT count(*), count(*) FILTER (WHERE EXISTS (SELECT FROM import_profile(text) WHERE rows > 0)),
				 sum((SELECT count(*) FROM diagnose(text)))
		  FROM samples WHERE name ~ '^profiles|analyze|query_info'}),
	'10|10|0',
	'every profile is read, and gets no finding');

is( query(
		q{SELECT fragment_id, rows, min_rows, max_rows, driver_count, time_ms
		  FROM samples, import_profile(text)
		  WHERE name ~ 'nested_loop' AND operator = 'OLAP_SCAN' AND operator_id = 0}
	),
	'3|31000003|322922|646801|52|1335',
	"a scan in StarRocks' profile has its figures");

is( query(
		q{SELECT left(name, 5), fragment_id, instance_no, node FROM samples, import_profile(text)
		  WHERE name ~ 'query_info' AND rows = 25 AND operator IS NULL ORDER BY 1}
	),
	"prest|2|1|worker-1\ntrino|1|1|worker-1",
	"a task in a query's JSON has its number and node");

is( query(
		q{SET client_min_messages = error;
		  SELECT name, cut, result FROM samples,
			   generate_series(0, length(text), length(text) / 40) cut,
			   attempt('count(skew) FROM diagnose($1)', left(text, cut)) result
		  WHERE name ~ '^profiles' AND result !~ '^(0|22P02.*)$'}),
	'',
	'a profile cut anywhere is refused, or shows no skew');

done_testing();
