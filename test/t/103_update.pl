# ALTER EXTENSION UPDATE loses nothing, and gives what a fresh install does.
use strict;
use warnings FATAL => 'all';

use CatalogTest qw(start_server fill_catalog contents_sql);
use Cwd;
use Digest::SHA qw(sha256_hex);
use PostgreSQL::Test::Utils;
use Test::More;

is( sha256_hex(slurp_file('sql/scheduler--0.1.0.sql')),
	'4b5bc59ccfc5a49e6ef5feac2e2ca1248c7948b739dc506a61ba2e9acfe7c382',
	'the script of 0.1.0 is as released');

my $server = start_server('update');
my $additions = <<'SQL';
GRANT USAGE ON SCHEMA scheduler TO worker, client;
GRANT SELECT ON nodes, relations, shards, replicas, queries, node_activity, problems TO client;
GRANT UPDATE (state) ON nodes TO client;
GRANT EXECUTE ON FUNCTION submit, submit_items TO client;
GRANT EXECUTE ON FUNCTION take, report_lease TO worker WITH GRANT OPTION;
GRANT EXECUTE ON FUNCTION cancel_query TO PUBLIC;
REVOKE EXECUTE ON FUNCTION run FROM PUBLIC;
GRANT EXECUTE ON FUNCTION run TO client;
CREATE VIEW my_nodes AS
SELECT n.name, a.waiting, s.replica_count
FROM nodes n JOIN node_activity a USING (node_id) JOIN node_summary s USING (node_id);
CREATE VIEW my_problems AS SELECT problem FROM problems;
CREATE VIEW my_queries AS SELECT state, path FROM query_splits;
SQL

$server->safe_psql('postgres', 'CREATE ROLE worker; CREATE ROLE client');
for ([ 'old', "VERSION '0.1.0'" ], [ 'fresh', '' ])
{
	my ($database, $version) = @$_;

	$server->safe_psql('postgres', "CREATE DATABASE $database");
	$server->safe_psql($database,
		"CREATE EXTENSION scheduler $version; $additions");
	fill_catalog($server, $database);
}

sub old { my ($text) = @_; return $server->safe_psql('old', $text); }

# Each function and view of the old script, with the new library.
my $plan =
  q{'{"fragments": [{"id": 0, "root": {"op": "scan", "relation": "t"}}]}'};
my $workload =
  qq{jsonb_build_object('queries', jsonb_build_array(jsonb_build_object('plan', ${plan}::jsonb)))};
my $query = "submit_items('{x}')";
my @calls = (
	(   map { "$_($plan)" }
		  qw(fragments instances splits exchanges destinations node_loads schedule explain submit)
	),
	(map { "$_($workload)" } qw(simulate simulate_queries simulate_trace)),
	"compare($plan, '{}', '{}')",
	"assign('t')",
	"assign_colocated('{t, u}')",
	"assign_items('{x}')",
	"route('t', 0)",
	"bucket_hosts('t')",
	'failure_impact()',
	'rebalance_plan()',
	'check_nodes()',
	'repair_cache()',
	$query,
	"wait_query($query, '0')",
	"cancel_query($query)",
	"take('A', 9) t, report_lease(t.lease_id, 'running')",
	"report_leases('{0}', 'finished')",
	"import_nodes(E'BackendId,IP,Alive\\n77,h,true')",
	"import_shards('i', E'TabletId,BackendId\\n1,1')",
	"import_plan(pg_read_file('@{[ Cwd::getcwd() ]}/test/manual/explain.txt'))",
	split /\n/,
	old(q{SELECT viewname FROM pg_views WHERE schemaname = 'scheduler'}));
for my $call (@calls)
{
	my (undef, undef, $error) = $server->psql('old',
		"BEGIN; SELECT count(*) FROM (SELECT * FROM $call OFFSET 0) s; ROLLBACK"
	);

	ok( $error !~ /ERROR|FATAL|connection/
		  || $error =~ /ALTER EXTENSION scheduler UPDATE/,
		substr($call, 0, 30) . ' works before the update, or says to update'
	) or diag $error;
}
old('SELECT cancel_query(query_id) FROM queries');

# Declarations that no script of ours has.
my $declare = q{CREATE FUNCTION pg_temp.f(text, jsonb) RETURNS TABLE (%s)
	AS '$libdir/scheduler', 'scheduler_assign' LANGUAGE c;
	SELECT * FROM pg_temp.f('t', '{}')};
is(old(sprintf $declare, 'r text, s bigint'),
	"t|0\nt|1", 'a shorter declaration gets its columns');
like(
	($server->psql('old', sprintf $declare, $_))[2],
	qr/ALTER EXTENSION scheduler UPDATE/,
	"($_) is refused")
  for 'r text, s text',
  'r text, s int8, b int, p text, y int8, i int8, n text, h text, o int, more text';

old(q{CREATE VIEW my_work AS SELECT path, "offset" FROM take('B', 9)});
my $contents = $server->safe_psql('fresh', contents_sql());
old('CREATE VIEW my_ranks AS SELECT ordinality FROM failure_impact() WITH ORDINALITY'
);
is_deeply(
	[
		($server->psql('old', 'ALTER EXTENSION scheduler UPDATE'))[2] =~
		  /(?:WARNING|ERROR): .*?(my_\w+|$)/mg
	],
	['my_ranks'],
	'the update names the views that would not survive a dump');
is(old(contents_sql()), $contents,
	'the rows and schedules are those of a fresh install');
is( old(q{SELECT submit_items('{job}', options => '{"exclude": ["A", "C"]}') \gset
	SELECT path FROM my_work}),
	'job',
	'a view over take still works');
old('DROP VIEW my_work, my_ranks');

# New functions get the grants of their siblings.
$server->safe_psql('fresh', <<'SQL');
GRANT EXECUTE ON FUNCTION finish_lease, report_lost_input TO worker WITH GRANT OPTION;
REVOKE EXECUTE ON FUNCTION run_plan FROM PUBLIC;
GRANT EXECUTE ON FUNCTION run_plan TO client;
SQL

sub schema_of
{
	my ($database, @options) = @_;
	my ($dump, $error) = run_command(
		[ qw(pg_dump --schema-only), @options, $server->connstr($database) ]);

	is($error, '', "pg_dump @options $database is silent");
	return [
		grep {
			!/binary_upgrade_set_next|relfrozenxid|setval|^WHERE oid|restrict |binary_upgrade_create_empty_extension/
		  }
		  split /\n/,
		$dump
	];
}

is_deeply(schema_of('old'), schema_of('fresh'),
	'a dump keeps the views and grants');
is_deeply(
	schema_of('old', '--binary-upgrade'),
	schema_of('fresh', '--binary-upgrade'),
	'every object equals that of a fresh install');

my $dumped =
  'SELECT unnest(extconfig)::regclass::text, unnest(extcondition) FROM pg_extension ORDER BY 1';
is( old($dumped),
	$server->safe_psql('fresh', $dumped),
	'the same tables are dumped');

done_testing();
