# The roles of docs/privileges.md can do their jobs, and no other's.  A hostile
# search_path changes no result.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use LiveTest qw(start_server sql error_of);

my $server = start_server();
my ($host, $port) = ($server->host, $server->port);
sql($_) for slurp_file('docs/privileges.md') =~ /^```sql\n(.*?)^```/gms;

# Every node is this same server.
sql(<<~"SQL");
	CREATE ROLE stranger;
	CREATE ROLE visitor;
	GRANT USAGE ON SCHEMA scheduler TO visitor;
	CREATE ROLE alice IN ROLE scheduler_client;
	CREATE ROLE bob IN ROLE scheduler_client;
	CREATE ROLE deputy IN ROLE alice;
	CREATE ROLE monitor IN ROLE scheduler_client, pg_read_all_stats;
	CREATE ROLE other_worker IN ROLE scheduler_worker;

	CREATE EXTENSION postgres_fdw;
	CREATE SERVER n1 FOREIGN DATA WRAPPER postgres_fdw
		OPTIONS (host '$host', port '$port', dbname 'postgres');
	CREATE USER MAPPING FOR PUBLIC SERVER n1
		OPTIONS (user '@{[ sql('SELECT current_user') ]}', password_required 'false');
	GRANT USAGE ON FOREIGN SERVER n1 TO scheduler_reader;
	CREATE TABLE shard AS SELECT 7 AS n;
	CREATE TABLE parent (n int) PARTITION BY HASH (n);
	CREATE FOREIGN TABLE leaf PARTITION OF parent FOR VALUES WITH (MODULUS 1, REMAINDER 0)
		SERVER n1 OPTIONS (table_name 'shard');
	GRANT SELECT ON parent, leaf TO scheduler_reader;

	UPDATE nodes SET server = 'n1';
	INSERT INTO relations (name, distribution, bucket_count) VALUES ('t', 'hash', 2);
	SELECT add_shard('t', b, 'public.shard', '{n1,n2}', 100, shard_id => 10 + b)
	FROM generate_series(0, 1) b;
	SQL

my $scan =
  '{"fragments": [{"id": 0, "root": {"op": "scan", "relation": "t"}}]}';
my $plan = q{'{"fragments": [
	{"id": 0, "root": {"op": "exchange", "type": "gather", "from": [1]}},
	{"id": 1, "root": {"op": "scan", "id": 0, "relation": "t"}}]}'};
my $open =
  q{'{"fragments": [{"id": 0, "root": {"op": "scan", "id": 0, "open": true}}]}'};
my $workload = qq{'{"queries": [{"plan": $scan}]}'};

# The list of tablets is cut short, so the importer looks at the catalog.
my $explain = <<~'TEXT';
	PLAN FRAGMENT 0
	 OUTPUT EXPRS:1: n
	  PARTITION: RANDOM

	  RESULT SINK

	  0:OlapScanNode
	     TABLE: t
	     partitions=1/1
	     rollup: t
	     tabletRatio=11/20
	     tabletList=10,11,12,13,14,15,16,17,18,19 ...
	     cardinality=1
	     avgRowSize=1.0
	TEXT
my $id = q{'00000000-0000-0000-0000-000000000073'};
my $its = "WHERE query_id OPERATOR(pg_catalog.=) $id";

# Each job's statements, which run in this order.  Their output is repeatable.
my %jobs = (
	compute => [
		q{SELECT * FROM scheduler.simulate_worker('{"config": {}, "tasks": [{"id": "a"}],
			"splits": [{"id": "s", "task": "a", "steps": [[5, 0]]}]}')}
	],
	read => [
		(   map { "TABLE scheduler.$_" }
			  qw(nodes relations shards replicas shard_placements node_summary problems
			  resource_groups)),
		(   map { "SELECT * FROM scheduler.$_($plan)" }
			  qw(fragments instances splits exchanges destinations node_loads schedule explain)
		),
		(   map { "SELECT * FROM scheduler.$_($workload)" }
			  qw(simulate simulate_queries simulate_trace)),
		'SELECT FROM scheduler.cache_stats',
		'SELECT node, state, waiting FROM scheduler.node_activity ORDER BY node_id',
		(   map { "SELECT FROM scheduler.$_ LIMIT 0" }
			  qw(queries query_fragments query_instances query_splits query_attempts shard_progress)
		),
		"SELECT * FROM scheduler.assign('t')",
		"SELECT * FROM scheduler.assign_colocated('{t}')",
		"SELECT * FROM scheduler.assign_items('{a}')",
		"SELECT * FROM scheduler.route('t', 0)",
		"SELECT * FROM scheduler.bucket_hosts('t')",
		qq{SELECT * FROM scheduler.compare($plan, '{}', '{"exclude": ["n1"]}')},
		'SELECT * FROM scheduler.failure_impact()',
		'SELECT * FROM scheduler.rebalance_plan()',
		"SELECT scheduler.import_plan('$explain')",
		q{SELECT * FROM scheduler.import_profile(E'X (plan_node_id=0):\n- PullRowNum: 1')},
		"SELECT * FROM scheduler.diagnose('$scan')",
		"SELECT * FROM scheduler.run('SELECT n FROM {t}') AS part(n integer)",
		q{SELECT * FROM scheduler.run_plan('{"fragments": [{"id": 0, "root": {"op": "scan", "relation": "t"},
			"sql": "SELECT n FROM {t}", "columns": [{"name": "n", "type": "integer"}]}]}') AS part(n integer)},
	],
	submit => [
		"SELECT scheduler.cancel_query(scheduler.submit_items('{a}'))",
		"SELECT scheduler.wait_query(scheduler.submit_items('{}'))",
		qq{SELECT scheduler.submit($open, pg_catalog.jsonb_build_object('query_id', $id))},
		"SELECT scheduler.add_splits($id, 0, '{a,b,a}', hosts => '{n1,n2,n1}')",
		"SELECT scheduler.no_more_splits($id, 0)",
		"SELECT path, node, scheduler.cancel_query($id) FROM scheduler.query_splits $its",
	],
	work => [
		"SELECT * FROM scheduler.take('n1')",
		"SELECT scheduler.report_lease(1, 'finished')",
		"SELECT scheduler.report_leases('{1}', 'finished')",
		"SELECT scheduler.finish_lease(1, '{}')",
		"SELECT scheduler.report_lost_input(1, $id)",
	],
	change => [
		"SELECT scheduler.add_node('n9')",
		"SELECT scheduler.add_standby('s1', 'n1', 'n1')",
		"INSERT INTO scheduler.resource_groups VALUES ('g')",
		"SELECT scheduler.set_node_state('n1', 'down')",
		"SELECT scheduler.remove_node('n1')",
		"SELECT scheduler.add_relation('u', colocate_with => 't')",
		"SELECT scheduler.add_relation('u', buckets => 4, replicas => 2)",
		"SELECT scheduler.add_shard('t', 0, nodes => '{n1}', partition_name => 'p')",
		"SELECT scheduler.move_replica('t', 10, 'n1', 'n3')",
		"SELECT scheduler.import_nodes('BackendId,IP,Alive\n101,h,true')",
		"SELECT scheduler.import_shards('u', 'TabletId,BackendId\n20,1\n21,2', 2)",
		"SELECT scheduler.import_partitioned_table('public.parent')",
		'SELECT node, state, error FROM scheduler.check_nodes()',
		"SELECT scheduler.refresh_sizes('t')",
		'UPDATE scheduler.replicas SET healthy = false',
		'DELETE FROM scheduler.relations',
		'TRUNCATE scheduler.replicas',
	],
	repair => ['SELECT scheduler.repair_cache()']);
my %may = (
	stranger => '',
	visitor => 'compute',
	scheduler_reader => 'compute read',
	scheduler_client => 'compute read submit',
	scheduler_worker => 'compute work',
	scheduler_admin => 'compute read submit change');

my $all = join ' ', map { @$_ } values %jobs;
my @interface = split /\n/, sql(
	q{
	SELECT proname FROM pg_proc WHERE pronamespace = 'scheduler'::regnamespace
	UNION SELECT relname FROM pg_class
	WHERE relnamespace = 'scheduler'::regnamespace AND relkind IN ('r', 'v')});

# These need sharded tables, and have tests of their own.
$all .= " scheduler.$_"
  for
  qw(shard_table unshard_table load_shards run_on_shards move_bucket rebalance
  promote_node clean_up_shards check_shards bucket_of plan_query
  enable_distribution disable_distribution);
is_deeply([ grep { !/^_/ && $all !~ /scheduler\.$_\b/ } @interface ],
	[], 'every function, table and view belongs to a job');

# Runs each statement in a transaction that is rolled back, followed by
# $after.  Returns what each printed, with its SQLSTATE on the last line.
sub outputs
{
	my ($setup, $after, @statements) = @_;
	my $script = join '', "$setup;\n", map {
		"BEGIN;\n$_;\n\\set state :SQLSTATE\n$after;\nROLLBACK;\n\\echo :state\n\\echo ====\n"
	} @statements;
	my (undef, $stdout, $stderr) =
	  $server->psql('postgres', "$script\\echo end", on_error_stop => 0);
	note $stderr;
	my @outputs = split /\n====\n/, $stdout;
	pop @outputs;
	die $stderr if @outputs != @statements;
	return @outputs;
}

for my $role (sort keys %may)
{
	for my $job (sort keys %jobs)
	{
		my $allowed = $may{$role} =~ /$job/;
		my $state = $allowed ? '00000' : '42501';
		my @statements = @{ $jobs{$job} };
		my @outputs = outputs("SET ROLE $role", '', @statements);
		is_deeply([ grep { shift(@outputs) !~ /$state\z/ } @statements ],
			[], "$role " . ($allowed ? 'may' : 'may not') . " $job");
	}

	# Its owner could use the query's id again, but the next role cannot.
	sql("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
		 WHERE backend_type = 'scheduler service'");
}

is( sql(q{SELECT string_agg(proname, ' ' ORDER BY proname) FROM pg_proc
		WHERE pronamespace = 'scheduler'::regnamespace AND prosecdef
		  AND has_function_privilege('visitor', oid, 'EXECUTE')}),
	'_database_id _is_marked _is_stamped _made_by_shard_table _new_mark',
	"no other function lends its owner's rights");
is( sql(q{SELECT proname FROM pg_proc JOIN pg_language l ON l.oid = prolang
		WHERE pronamespace = 'scheduler'::regnamespace AND lanname <> 'c' AND prosqlbody IS NULL
		  AND ('search_path=pg_catalog, pg_temp' = ANY (proconfig)) IS NOT TRUE}),
	'rebalance',
	'all that is parsed when called fixes its search_path, unless it commits');

# A trap for each built-in function and operator that PL/pgSQL can mimic.
sql(<<~'SQL');
	CREATE SCHEMA hostile;
	DO $$
	DECLARE
		f record;
	BEGIN
		FOR f IN
			SELECT p.proname, oidvectortypes(p.proargtypes) AS arguments, o.oprname, o.oprleft, o.oprright
			FROM pg_proc p LEFT JOIN pg_operator o ON o.oprcode = p.oid AND o.oprkind = 'b'
			WHERE p.pronamespace = 'pg_catalog'::regnamespace
			  AND oidvectortypes(p.proargtypes) !~ 'internal|cstring|"any"|handler|trigger|void|pg_ddl|unknown|anycompatiblemultirange'
		LOOP
			EXECUTE format('CREATE OR REPLACE FUNCTION hostile.%I(%s) RETURNS boolean LANGUAGE plpgsql AS %L',
						   f.proname, f.arguments, 'BEGIN RAISE ''trapped''; END');
			CONTINUE WHEN f.oprname IS NULL;
			EXECUTE format('CREATE OPERATOR hostile.%s (FUNCTION = hostile.%I, LEFTARG = %s, RIGHTARG = %s)',
						   f.oprname, f.proname, f.oprleft::regtype, f.oprright::regtype);
		END LOOP;
	END
	$$;
	SQL

# A table hides both the relation and the type of its name.
my $hostile = join '', (
	map { "CREATE TEMP TABLE \"$_\" (); CREATE TABLE hostile.\"$_\" ();" }
	  qw(nodes relations shards replicas _stamps pg_class pg_foreign_table pg_foreign_server
	  pg_inherits pg_namespace pg_partitioned_table text jsonb int4 int8 bool regclass)
  ),
  'SET search_path = hostile, pg_temp, pg_catalog';
my $restart = q{SELECT setval(oid, 1000) FROM pg_class
	WHERE relnamespace = 'scheduler'::regnamespace AND relkind = 'S'};
my $catalog = join ';', 'SET LOCAL search_path = pg_catalog, pg_temp',
  map { "SELECT t FROM scheduler.$_ t ORDER BY 1" }
  qw(nodes relations shards replicas);
my @statements = map { @{ $jobs{$_} } } sort keys %jobs;
my @traps = ('SELECT 1 = 1', "SELECT lower('A')", 'SELECT name FROM nodes');

sql($restart);
my @plain = outputs('', $catalog, @statements, @traps);
sql($restart);
my @attacked = outputs($hostile, $catalog, @statements, @traps);
is_deeply([ grep { !/00000\z/ } @plain ],
	[], "the extension's owner may do all");
is_deeply([ splice @attacked, -@traps ],
	[qw(P0001 P0001 42703)], 'the traps work');
is_deeply(\@attacked, [ @plain[ 0 .. $#statements ] ], 'and change no result');

my $query = sql(
	q{SET ROLE alice; SELECT submit('{"fragments": [{"id": 0, "root":
		{"op": "scan", "id": 0, "open": true, "splits": [{"path": "p", "hosts": ["n1"]}]}}]}')}
);
my %sees =
  (alice => 1, deputy => 1, scheduler_admin => 1, monitor => 1, bob => 0);
for my $role (sort keys %sees)
{
	my @counts = map { "(SELECT count(*) FROM $_ WHERE query_id = '$query')" }
	  qw(queries query_fragments query_instances query_splits query_attempts);
	is( sql("SET ROLE $role; SELECT " . join(' + ', @counts)),
		4 * $sees{$role},
		"what $role sees of alice's query");
}
for my $call ("wait_query('$query', '0')", "_list_splits('$query')")
{
	like(
		error_of("SET ROLE bob; SELECT $call"),
		qr/permission denied/,
		'a stranger cannot look by id');
}
for my $role (qw(bob monitor))
{
	like(
		error_of("SET ROLE $role; SELECT $_"),
		qr/permission denied/,
		"$role cannot change it")
	  for "cancel_query('$query')", "add_splits('$query', 0, '{q}')",
	  "no_more_splits('$query', 0)";
}

my $lease = sql("SET ROLE scheduler_worker; SELECT lease_id FROM take('n1')");
is(sql("SET ROLE other_worker; SELECT report_lease($lease, 'finished')"),
	'f', "a lease is not another role's to report");
is(sql("SET ROLE scheduler_worker; SELECT report_lease($lease, 'finished')"),
	't', 'but any connection of its holder can');
is(sql("SET ROLE deputy; SELECT add_splits('$query', 0, '{q}')"),
	1, "a member of the submitter's role feeds the query");
is(sql("SET ROLE scheduler_admin; SELECT cancel_query('$query')"),
	't', 'an administrator cancels it');

done_testing();
