# A coordinator whose nodes run another major version, in both directions.
# SCHEDULER_UPGRADE_BINDIR names the programs of the other PostgreSQL.
use strict;
use warnings;

use File::Basename qw(dirname);
use ShardedCluster qw(start_node start_standby);
use Test::More;

my $bin = $ENV{SCHEDULER_UPGRADE_BINDIR}
  or plan skip_all => 'SCHEDULER_UPGRADE_BINDIR is not set';

# Each server is a coordinator, and has the other's nodes as databases.
my @installs = ([], [ install_path => dirname($bin) ]);
my @servers = map { start_node("server$_", '', @{ $installs[$_] }) } 0, 1;

my $tables = <<~'SQL';
	CREATE TABLE customers (id int PRIMARY KEY, name text NOT NULL, since date);
	CREATE TABLE orders (id bigint PRIMARY KEY, customer_id int NOT NULL, buyer text,
		total numeric(9,2) CHECK (total >= 0), tags text[], waited interval, facts jsonb);
	INSERT INTO customers SELECT i, 'café ' || i, date '2020-01-01' + i % 7 FROM generate_series(0, 1999) i;
	INSERT INTO orders SELECT i, i * 7 % 2100, 'café ' || i * 11 % 2100, i % 1000 / 100.0,
		ARRAY[i % 3 || ',', NULL], i % 5 * interval '1 day -1 s', jsonb_build_object('n', i % 4)
	FROM generate_series(1, 6000) i;
	SQL

my %queries = (
	'a join on a key' =>
	  'SELECT since, count(*), sum(total), avg(total) FROM customers c JOIN orders ON customer_id = c.id GROUP BY 1',
	'a full join on text' =>
	  'SELECT since, count(*), count(total) FROM customers FULL JOIN orders ON buyer = name GROUP BY 1',
	'a regrouping' =>
	  'SELECT tags, waited, facts, count(DISTINCT customer_id) FROM orders GROUP BY 1, 2, 3',
	'subqueries' =>
	  'SELECT count(*) FROM customers c WHERE id NOT IN (SELECT customer_id FROM orders WHERE total > 5) AND EXISTS (SELECT FROM orders WHERE buyer = c.name)',
	'a window' =>
	  'SELECT id, rank() OVER (PARTITION BY customer_id ORDER BY total) FROM orders WHERE id < 50',
	'a lookup' => 'SELECT * FROM orders WHERE id = 42');

sub add_server_sql
{
	my ($name, $server, $database) = @_;
	my ($host, $port) = ($server->host, $server->port);
	return <<~"SQL";
		CREATE SERVER $name FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '$host', port '$port', dbname '$database');
		CREATE USER MAPPING FOR CURRENT_USER SERVER $name;
		SQL
}

# Returns the messages.
sub agrees
{
	my ($coordinator, $what, $when) = @_;
	my $query = "SELECT * FROM ($queries{$what}) q ORDER BY q::text";
	my (undef, $rows, $messages) = $coordinator->psql('postgres',
		"SET scheduler.distribute = strict; $query");
	is( $rows,
		$coordinator->safe_psql('postgres', "SET search_path = whole; $query"),
		"$when: $what") or diag $messages;
	return $messages;
}

for my $turn (0, 1)
{
	my ($coordinator, $primary) = @servers[ $turn, 1 - $turn ];
	my $when = join ' with nodes of ',
	  map { $_->pg_version->major } $coordinator, $primary;

	# The third node is of the coordinator's version, so that hashes must agree.
	$primary->safe_psql('postgres', 'CREATE DATABASE n1; CREATE DATABASE n2');
	$coordinator->safe_psql('postgres', <<~"SQL");
		CREATE DATABASE n3;
		CREATE EXTENSION scheduler;
		CREATE EXTENSION postgres_fdw;
		@{[ add_server_sql(n1 => $primary, 'n1'), add_server_sql(n2 => $primary, 'n2'), add_server_sql(n3 => $coordinator, 'n3') ]}
		SELECT scheduler.add_node('n' || i, server => 'n' || i) FROM generate_series(1, 3) i;
		$tables
		SELECT scheduler.shard_table('customers', 'id', 6), scheduler.shard_table('orders', 'id', 6);
		ANALYZE customers, orders;
		SELECT scheduler.enable_distribution();
		CREATE SCHEMA whole;
		SET search_path = whole;
		$tables
		SQL
	agrees($coordinator, $_, $when) for sort keys %queries;

	my $standby =
	  start_standby("standby$turn", $primary, @{ $installs[ 1 - $turn ] });
	$coordinator->safe_psql(
		'postgres',
		join '',
		map {
			add_server_sql("s$_", $standby, "n$_")
			  . "SELECT scheduler.add_standby('s$_', 'n$_', 's$_');"
		} 1,
		2);
	is( $coordinator->safe_psql(
			'postgres',
			q{SELECT count(*), count(error), count(lag) FROM scheduler.check_nodes() WHERE state = 'active'}
		),
		'5|0|2',
		"$when: the nodes are checked");

	$primary->wait_for_catchup($standby);
	$primary->stop;
	like(
		agrees($coordinator, 'a join on a key', "$when, on standbys"),
		qr/WARNING:  standby "s\d" may lack the last commits/,
		"$when: with a warning");
	$standby->stop;
	$primary->start;
}

done_testing();
