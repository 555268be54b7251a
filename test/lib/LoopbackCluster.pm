# One server that is its own three nodes, n1 to n3, with distribution enabled.
package LoopbackCluster;

use strict;
use warnings;

use Exporter 'import';
use PostgreSQL::Test::Cluster;

our @EXPORT_OK = qw(start_loopback_cluster);

sub start_loopback_cluster
{
	my $node = PostgreSQL::Test::Cluster->new('loopback');
	$node->init(extra => [qw(--encoding=UTF8 --no-locale)]);
	$node->append_conf('postgresql.conf',
		"max_connections = 60\nautovacuum = off\nlog_statement = none\njit = off"
	);
	$node->start;

	my ($host, $port) = ($node->host, $node->port);
	my $servers = join '', map { <<~"SQL" } 1 .. 3;
		CREATE SERVER n$_ FOREIGN DATA WRAPPER postgres_fdw
			OPTIONS (host '$host', port '$port', dbname 'postgres');
		CREATE USER MAPPING FOR CURRENT_USER SERVER n$_;
		SQL
	$node->safe_psql('postgres', <<~"SQL");
		CREATE EXTENSION scheduler;
		CREATE EXTENSION postgres_fdw;
		$servers
		SELECT scheduler.enable_distribution();
		\\i test/differential.sql
		SQL
	return $node;
}

1;
