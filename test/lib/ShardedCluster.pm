# A coordinator and three PostgreSQL nodes, n1 to n3, for the tests of run().
#
# "orders" and "customers" are hashed on customer_id into 12 buckets.  Bucket b
# lies on node b % 3 + 1 and on the next one; "regions" lies on all three.  The
# coordinator has the same rows in tables of the schema "whole".
package ShardedCluster;

use strict;
use warnings;

use Exporter 'import';
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(start_sharded_cluster add_server fails_with freeze thaw
  start_in_background finish_in_background
  start_node start_standby start_coordinator);

my $buckets = 12;
my @frozen;

sub tables_sql
{
	my ($partitioning) = @_;
	return <<~"SQL";
		CREATE TABLE orders (id bigint, customer_id int, total numeric, note text) $partitioning;
		CREATE TABLE customers (customer_id int, region_id int) $partitioning;
		CREATE TABLE regions (region_id int, region text);
		SQL
}

my $rows_sql = <<~'SQL';
	INSERT INTO orders SELECT i, i * 7 % 600, i % 1000 / 100.0, md5(i::text)
		FROM generate_series(1, 36000) i;
	INSERT INTO customers SELECT i, i % 5 FROM generate_series(0, 599) i;
	INSERT INTO regions SELECT i, 'region ' || i FROM generate_series(0, 4) i;
	SQL

# The statement for each table and bucket that the callback makes.
sub for_each_shard
{
	my ($statement) = @_;
	my $sql = '';
	for my $table (qw(orders customers))
	{
		$sql .= $statement->($table, $_) for 0 .. $buckets - 1;
	}
	return $sql;
}

sub partition_sql
{
	my ($table, $bucket) = @_;
	return "${table}_$bucket PARTITION OF $table "
	  . "FOR VALUES WITH (MODULUS $buckets, REMAINDER $bucket)";
}

# Starts an empty server that knows its name as cluster_name.  Here and below,
# any parameters are those of PostgreSQL::Test::Cluster->new.
sub start_node
{
	my ($name, $settings, @parameters) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name, @parameters);
	$node->init(
		allows_streaming => 1,
		extra => [qw(--encoding=UTF8 --no-locale)]);
	$node->append_conf('postgresql.conf',
		"cluster_name = '$name'\nmax_connections = 30\nautovacuum = off\nlog_statement = none\n"
		  . ($settings // ''));
	$node->start;
	return $node;
}

# Starts a streaming standby of a server, which may be a standby itself.
sub start_standby
{
	my ($name, $source, @parameters) = @_;
	my $standby = PostgreSQL::Test::Cluster->new($name, @parameters);
	$source->backup($name);
	$standby->init_from_backup($source, $name, has_streaming => 1);
	$standby->append_conf('postgresql.conf', "cluster_name = '$name'");
	$standby->start;
	return $standby;
}

sub start_sharded_node
{
	my ($number) = @_;
	my $node = start_node("n$number");

	# A bucket read from the wrong node must fail, so drop what does not lie here.
	$node->safe_psql(
		'postgres',
		tables_sql('PARTITION BY HASH (customer_id)')
		  . for_each_shard(sub { 'CREATE TABLE ' . partition_sql(@_) . ';' })
		  . $rows_sql
		  . for_each_shard(
			sub { $_[1] % 3 == $number % 3 ? "DROP TABLE $_[0]_$_[1];" : '' })
		  . 'ANALYZE;');
	return $node;
}

# Creates a foreign server for a node, named after it, and our own mapping.
sub add_server
{
	my ($coordinator, $node) = @_;
	my ($name, $host, $port) = ($node->name, $node->host, $node->port);
	$coordinator->safe_psql('postgres', <<~"SQL");
		CREATE SERVER $name FOREIGN DATA WRAPPER postgres_fdw
			OPTIONS (host '$host', port '$port', dbname 'postgres');
		CREATE USER MAPPING FOR CURRENT_USER SERVER $name;
		SQL
	return;
}

# Starts a server with the extension, and a foreign server for each node.
sub start_coordinator
{
	my @nodes = @_;
	my $coordinator = PostgreSQL::Test::Cluster->new('coordinator');
	$coordinator->init(extra => [qw(--encoding=UTF8 --no-locale)]);
	$coordinator->append_conf('postgresql.conf',
		"search_path = 'public, scheduler'\nlog_statement = none\nscheduler.trust_copies = on"
	);
	$coordinator->start;
	$coordinator->safe_psql('postgres',
		'CREATE EXTENSION scheduler; CREATE EXTENSION postgres_fdw');
	add_server($coordinator, $_) for @nodes;
	return $coordinator;
}

# Returns the coordinator, then the nodes.
sub start_sharded_cluster
{
	my @nodes = map { start_sharded_node($_) } 1 .. 3;
	my $coordinator = start_coordinator(@nodes);

	$coordinator->safe_psql('postgres',
			'CREATE SCHEMA whole; SET search_path = whole;'
		  . tables_sql('')
		  . $rows_sql);
	$coordinator->safe_psql(
		'postgres',
		tables_sql('PARTITION BY HASH (customer_id)') . for_each_shard(
			sub {
				'CREATE FOREIGN TABLE '
				  . partition_sql(@_)
				  . ' SERVER n'
				  . ($_[1] % 3 + 1) . ';';
			})
		  . <<~'SQL');
		SELECT import_partitioned_table('orders'), import_partitioned_table('customers');
		INSERT INTO replicas SELECT relation_id, shard_id, node_id
			FROM shards JOIN nodes ON name = 'n' || (bucket + 1) % 3 + 1;
		INSERT INTO relations (name, distribution) VALUES ('regions', 'replicated');
		SELECT add_shard('regions', path => 'regions', nodes => '{n1,n2,n3}');
		SQL
	return ($coordinator, @nodes);
}

# Tests that the statements print no row and fail with the SQLSTATE and message.
sub fails_with
{
	my ($node, $sql, $sqlstate, $message, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my (undef, $stdout, $stderr) =
	  $node->psql('postgres', "\\set VERBOSITY verbose\n$sql");
	return like($stdout . $stderr,
		qr/\Apsql:.*ERROR:  $sqlstate: .*$message/s, $name);
}

# Suspends a node's postmaster and sessions, which leaves their sockets open.
sub freeze
{
	my ($node) = @_;
	my ($postmaster) =
	  slurp_file($node->data_dir . '/postmaster.pid') =~ /^(\d+)/;
	push @frozen, $postmaster, split /\n/,
	  $node->safe_psql('postgres',
		"SELECT pid FROM pg_stat_activity WHERE application_name = 'scheduler'"
	  );
	kill 'STOP', @frozen;
	return;
}

sub thaw
{
	kill 'CONT', splice @frozen;
	return;
}

END { thaw(); }

# Sends statements to a background psql without waiting for them.
sub start_in_background
{
	my ($session, $sql) = @_;
	$session->query_until(qr/started\n/, "\\echo started\n$sql;\n");
	return;
}

# Runs the statements, if any, and returns all output and all messages so far.
sub finish_in_background
{
	my ($session, $sql) = @_;
	my $stdout = $session->query($sql // '');
	my $stderr = $session->{stderr};
	$session->{stderr} = '';
	return ($stdout, $stderr);
}

1;
