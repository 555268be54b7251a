# A PgBouncer in front of a node, on a socket in the tests' own directory.
package Pooler;

use strict;
use warnings;

use File::Spec;
use IPC::Run;
use List::Util qw(first);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Time::HiRes qw(usleep);

my @running;

# Where PgBouncer is installed, or undef.
sub program
{
	return first { -x } map { "$_/pgbouncer" } File::Spec->path, '/usr/sbin';
}

sub start
{
	my ($class, $node, $mode, $size) = @_;
	my $directory = PostgreSQL::Test::Utils::tempdir();
	my ($host, $node_port) = ($node->host, $node->port);
	my $port = PostgreSQL::Test::Cluster::get_free_port();
	my $user = $node->safe_psql('postgres', 'SELECT current_user');

	append_to_file("$directory/users", qq{"$user" ""\n});
	append_to_file("$directory/pgbouncer.ini", <<~"INI");
		[databases]
		postgres = host=$host port=$node_port
		[pgbouncer]
		unix_socket_dir = $host
		listen_port = $port
		auth_type = trust
		auth_file = $directory/users
		pool_mode = $mode
		default_pool_size = $size
		INI
	my $self = bless { port => $port, host => $host }, $class;
	$self->{process} =
	  IPC::Run::start([ program(), "$directory/pgbouncer.ini" ]);
	push @running, $self;

	for (1 .. 100 * $PostgreSQL::Test::Utils::timeout_default)
	{
		return $self if -S "$host/.s.PGSQL.$port";
		usleep(10_000);
	}
	die 'PgBouncer did not start';
}

sub port { return $_[0]{port}; }

sub connstr
{
	my ($self) = @_;
	return "host=$self->{host} port=$self->{port} dbname=postgres";
}

END
{
	local $? = $?;
	$_->{process}->kill_kill(grace => 1) for @running;
}

1;
