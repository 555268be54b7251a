# Three example workers join through files, and lose a worker or its files.
use strict;
use warnings;

use IPC::Run;
use POSIX qw(mkfifo);
use PostgreSQL::Test::Utils;
use Test::More;

use LiveTest qw(start_server sql await);

my $server = start_server();
my $data = PostgreSQL::Test::Utils::tempdir;
local @ENV{qw(PGHOST PGPORT PGDATABASE)} =
  ($server->host, $server->port, 'postgres');

sql(slurp_file('examples/worker/join.sql'));
sql(q{SELECT remove_node('n4');
	CREATE TABLE a AS SELECT i % 700 AS key, i FROM generate_series(1, 6000) i;
	CREATE TABLE b AS SELECT i % 900 AS key, i FROM generate_series(1, 1800) i});
for my $table (qw(a b))
{
	sql("COPY (SELECT * FROM $table WHERE i % 6 = $_) TO '$data/$table$_'")
	  for 0 .. 5;
}
my $expected = join "\n", sort split /\n/,
  sql('COPY (SELECT * FROM a JOIN b USING (key)) TO STDOUT');

my %workers;
END { $_->kill_kill for values %workers }

# The query cannot get past its scans until open_gate() is called,
# since one split, which only n1 can read, is an empty named pipe.
sub start_join
{
	my ($policy, $spool, $locality_wait) = @_;
	mkfifo("$spool/gate", 0600) or die "mkfifo: $!";
	$workers{$_} //= IPC::Run::start([ 'examples/worker/worker', $_ ])
	  for qw(n1 n2 n3);
	my $query = sql(
		qq{SELECT submit(jsonb_insert(
			file_join(array_agg('$data/a' || i), array_agg('$data/b' || i), '$spool'),
			'{fragments, 2, root, splits, 0}', '{"path": "$spool/gate", "hosts": ["n1"]}'),
			'{"retry_policy": "task", "policy": "$policy", "max_task_splits": 2, "lease_timeout": "10min",
			  "locality_wait": $locality_wait}')
		FROM generate_series(0, 5) i});
	await(
		"SELECT count(*) > 0 FROM query_attempts
		 WHERE query_id = '$query' AND node = 'n2' AND outcome = 'accepted'");
	return $query;
}

sub open_gate
{
	my ($spool) = @_;
	open my $pipe, '>', "$spool/gate" or die "open: $!";
	unlink "$spool/gate";
	append_to_file("$spool/gate", '');
	close $pipe;
	return;
}

sub result_of
{
	my ($query) = @_;
	my $state = sql("SELECT wait_query('$query')");
	return $state if $state ne 'finished';
	return join "\n", sort split /\n/, slurp_file(
		sql("SELECT (output ->> 'files') || 0 FROM query_attempts
			 WHERE query_id = '$query' AND fragment_id = 0 AND outcome = 'accepted'"
		));
}

sub count_attempts
{
	my ($query, $condition) = @_;
	return sql(
		"SELECT count(*) FROM query_attempts WHERE query_id = '$query' AND $condition"
	);
}

for my $policy (qw(balanced starrocks presto))
{
	my $spool = PostgreSQL::Test::Utils::tempdir;
	my $query = start_join($policy, $spool, 1000);
	unlink glob "$spool/n2.*";
	open_gate($spool);
	ok(result_of($query) eq $expected,
		"$policy: right with n2's files deleted");
	cmp_ok(count_attempts($query, "outcome = 'lost'"),
		'>', 0, "$policy: which were missed");
}

# A stopped worker's session still takes one lease: its part of the join.
my $spool = PostgreSQL::Test::Utils::tempdir;
my $query = start_join('balanced', $spool, -1);
await(
	"SELECT idle_workers = 1 AND NOT EXISTS (SELECT FROM query_splits
		WHERE query_id = '$query' AND node = 'n2' AND state <> 'finished')
	 FROM node_activity WHERE node = 'n2'");
$workers{n2}->signal('STOP');
open_gate($spool);
await(
	"SELECT count(*) > 0 FROM query_attempts
	 WHERE query_id = '$query' AND node = 'n2' AND fragment_id = 1");

$workers{n2}->signal('KILL');
unlink glob "$spool/n2.*";
sql("SELECT set_node_state('n2', 'down')");
ok(result_of($query) eq $expected, 'right with n2 killed in mid-join');
cmp_ok(count_attempts($query, "fragment_id > 1 AND reason <> 'first'"),
	'>', 0, 'its scans ran again');
is(count_attempts($query, "outcome = 'failed'"), 0, 'at no cost in attempts');

$_->kill_kill for values %workers;
%workers = ();
done_testing();
