# Who may reach a node, and where passwords must not turn up.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use ShardedCluster qw(start_sharded_cluster fails_with);
use Test::More;

my ($coordinator, @nodes) = start_sharded_cluster();
my $password = 'open sesame;7';

sub sql { return $coordinator->safe_psql('postgres', $_[0]); }

sub for_servers
{
	my ($statement) = @_;
	return sql(join '', map { sprintf "$statement;", $_->name } @nodes);
}

# The nodes ask "guarded" for its password, and trust anyone else.
for my $node (@nodes)
{
	$node->safe_psql('postgres', <<~"SQL");
		CREATE ROLE guarded LOGIN PASSWORD '$password' IN ROLE pg_read_all_data;
		CREATE ROLE trusted LOGIN IN ROLE pg_read_all_data;
		SQL
	my $hba = $node->data_dir . '/pg_hba.conf';
	unlink $hba;
	append_to_file($hba,
		"local all guarded scram-sha-256\nlocal all all trust\n");
	$node->restart;
}
sql(<<~'SQL');
	CREATE ROLE analyst;
	GRANT USAGE ON SCHEMA scheduler TO analyst;
	GRANT SELECT ON nodes, relations, shards, replicas TO analyst;
	GRANT UPDATE ON nodes, shards TO analyst;
	SQL

my $count =
  q{SELECT sum(n), min(login) FROM run('SELECT count(*), current_user FROM {orders}') AS part(n int, login text)};
my $as_analyst = "SET ROLE analyst; $count";

sub all_refused
{
	my ($sqlstate, $message, $name) = @_;
	for my $call ($count, 'SELECT check_nodes()',
		q{SELECT refresh_sizes('orders')})
	{
		my ($function) = $call =~ /(run|check_nodes|refresh_sizes)/;
		fails_with($coordinator, "SET ROLE analyst; $call",
			$sqlstate, $message, "$function: $name");
	}
	return;
}

all_refused('42501', qr/permission denied for foreign server n1/, 'no USAGE');
for_servers('GRANT USAGE ON FOREIGN SERVER %s TO analyst');
all_refused('42704', qr/user mapping not found/, 'no mapping');
for_servers(
	q{CREATE USER MAPPING FOR PUBLIC SERVER %s OPTIONS (user 'trusted')});
all_refused('2F003', qr/needs a password in its user mapping/, 'no password');
for_servers(q{ALTER USER MAPPING FOR PUBLIC SERVER %s OPTIONS (password '')});
fails_with(
	$coordinator, $as_analyst, '2F003',
	qr/needs a password/,
	'an empty password');
for_servers(
	q{ALTER USER MAPPING FOR PUBLIC SERVER %s OPTIONS (SET password 'unused')});
all_refused(
	'2F003',
	qr/did not ask for a password/,
	'a password that is not asked for');

for_servers('DROP USER MAPPING FOR CURRENT_USER SERVER %s');
fails_with(
	$coordinator, "\\o /dev/null\n$count; $as_analyst",
	'2F003',
	qr/did not ask for a password/,
	"a superuser's kept connection");

for_servers(
	q{ALTER USER MAPPING FOR PUBLIC SERVER %s OPTIONS (password_required 'false')}
);
is(sql($as_analyst), '36000|trusted', 'a superuser may waive the password');

for_servers(
	"CREATE USER MAPPING FOR analyst SERVER %s OPTIONS (user 'guarded', password '$password')"
);
is( sql("$count; $as_analyst"),
	"36000|trusted\n36000|guarded",
	"each role uses its own mapping, with no worker's grant");
fails_with(
	$coordinator,
	"\\o /dev/null\n$as_analyst; RESET ROLE; REVOKE USAGE ON FOREIGN SERVER n3 FROM analyst; $as_analyst",
	'42501',
	qr/foreign server n3/,
	'a kept connection does not outlast USAGE');
sql('GRANT USAGE ON FOREIGN SERVER n3 TO analyst');

fails_with(
	$coordinator,
	<<~"SQL", '42809', qr/does not belong to postgres_fdw/, 'a wrapper that vets no options');
	BEGIN;
	CREATE FOREIGN DATA WRAPPER lax;
	CREATE SERVER lax FOREIGN DATA WRAPPER lax;
	UPDATE nodes SET server = 'lax';
	$count
	SQL

sql("ALTER USER MAPPING FOR analyst SERVER n1 OPTIONS (SET password '$password!')"
);
my (undef, $stdout, $stderr) = $coordinator->psql('postgres',
	"$as_analyst; SELECT state, error FROM check_nodes() WHERE node = 'n1'");
like($stdout, qr/\A36000\|guarded\n/, 'a wrong password fails over');
like(
	$stdout,
	qr/\nactive\|.*password authentication failed/,
	"and one role's mistake does not take the node down");
like(
	$stderr,
	qr/node "n1" failed: .*password authentication failed/,
	'the warning gives the cause');

is( sql(q{BEGIN; ALTER SERVER n2 OPTIONS (SET dbname 'gone'); SET ROLE analyst;
		SELECT state, error ~ 'database "gone" does not exist' FROM check_nodes() WHERE node = 'n2'}
	),
	'down|t',
	'but a database that is missing after the password does');

my $tables = sql(
	join '',
	map { "TABLE $_;" }
	  qw(nodes relations shards replicas queries query_splits));
unlike($stdout . $stderr . $tables . slurp_file($coordinator->logfile),
	qr/sesame/, 'no message, table or log has the password');

done_testing();
