# A coordinator with empty nodes, for the tests of operations on shards.
package ShardTest;

use strict;
use warnings;

use Exporter 'import';
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(start_server start_coordinator add_node sql on_node
  messages refused await);

my $coordinator;
my %databases;

sub start_server
{
	my ($name) = @_;
	my $server = PostgreSQL::Test::Cluster->new($name);
	$server->init(
		allows_streaming => 1,
		extra => [qw(--encoding=UTF8 --no-locale)]);
	$server->append_conf('postgresql.conf', <<~'CONF');
		search_path = 'public, scheduler'
		max_connections = 40
		shared_buffers = 16MB
		autovacuum = off
		log_statement = none
		CONF
	$server->start;
	return $server;
}

sub start_coordinator
{
	$coordinator = start_server('coordinator');
	sql('CREATE EXTENSION scheduler; CREATE EXTENSION postgres_fdw');
	return $coordinator;
}

# Without a server of its own, the node is a new database beside the coordinator's.
sub add_node
{
	my ($name, $server) = @_;
	my $database = $server ? 'postgres' : $name;
	sql("CREATE DATABASE $name") unless $server;
	$server //= $coordinator;
	$databases{$name} = [ $server, $database ];
	my ($host, $port) = ($server->host, $server->port);
	sql(<<~"SQL");
		CREATE SERVER $name FOREIGN DATA WRAPPER postgres_fdw
			OPTIONS (host '$host', port '$port', dbname '$database');
		CREATE USER MAPPING FOR CURRENT_USER SERVER $name;
		SELECT add_node('$name', server => '$name');
		SQL
	return;
}

sub sql
{
	my ($sql) = @_;
	return $coordinator->safe_psql('postgres',
		"SET client_min_messages = warning;\n$sql");
}

sub on_node
{
	my ($name, $sql) = @_;
	my ($server, $database) = @{ $databases{$name} };
	return $server->safe_psql($database, $sql);
}

# What the statements say besides their rows, up to the first error.
sub messages
{
	my ($sql) = @_;
	my (undef, undef, $stderr) =
	  $coordinator->psql('postgres', "\\set VERBOSITY verbose\n$sql");
	return $stderr;
}

sub refused
{
	my ($sql, $sqlstate, $message, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return like(messages($sql), qr/ERROR:  $sqlstate: .*$message/s, $name);
}

# Waits until a query, on the coordinator unless a server is given, returns true.
sub await
{
	my ($query, $server) = @_;
	($server // $coordinator)->poll_query_until('postgres', $query)
	  or BAIL_OUT("timed out: $query");
	return;
}

1;
