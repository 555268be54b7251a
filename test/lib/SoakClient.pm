# A client of the soak test: a process that repeats one job in one session.
package SoakClient;

use strict;
use warnings;

use IPC::Open3;
use POSIX ();
use PostgreSQL::Test::Utils;
use Time::HiRes qw(sleep);

my $PAUSE = 0.05;
my $END_MARK = "-- answered\n";

# The job gets the client and its round, and returns whether it got its work done.
sub start
{
	my ($class, $name, $server, $job) = @_;
	my $self = bless {
		name => $name,
		file => PostgreSQL::Test::Utils::tempdir() . '/report'
	}, $class;

	append_to_file($self->{file}, '');
	$self->{pid} = fork // die "fork: $!";
	return $self if $self->{pid};

	eval { $self->work($server, $job); 1 } or $self->complain($@);

	# The parent's END blocks would stop the servers.
	return POSIX::_exit(0);
}

sub work
{
	my ($self, $server, $job) = @_;
	my ($round, $done, $parent) = (0, 0, getppid);

	local $ENV{PGAPPNAME} = "soak $self->{name}";
	local $SIG{ALRM} = sub { die "no answer to: $self->{sql}\n" };
	open3(
		$self->{in}, $self->{out}, undef,
		qw(psql -XAtq -v VERBOSITY=verbose -d),
		$server->connstr('postgres'));
	$self->ask('SET client_min_messages = error');
	while (!-e "$self->{file}.stop" && getppid == $parent)
	{
		$done++ if $job->($self, ++$round);
		sleep $PAUSE;
	}
	append_to_file("$self->{file}.done", $done);
	return;
}

# Returns the rows and any error, as psql prints them.
sub ask
{
	my ($self, $sql) = @_;
	my $answer = '';

	$self->{sql} = $sql;
	alarm $PostgreSQL::Test::Utils::timeout_default;
	$self->{in}->print("$sql;\n\\echo $END_MARK");
	while (
		(my $line = $self->{out}->getline // die "session lost in: $sql\n") ne
		$END_MARK)
	{
		$answer .= $line;
	}
	alarm 0;
	chomp $answer;
	return $answer;
}

# For a statement that must give this answer, whatever server is failing.
sub expect
{
	my ($self, $sql, $expected) = @_;
	my $answer = $self->ask($sql);

	$self->complain("$sql\ngave: $answer\nnot:  $expected")
	  if $answer ne $expected;
	return $answer eq $expected;
}

# For one that may fail along with a node, though not with an internal error.
sub attempt
{
	my ($self, $sql) = @_;
	my $answer = $self->ask($sql);

	$self->complain("$sql\ngave: $answer") if $answer =~ /ERROR: [ ]+ XX/x;
	return $answer !~ /ERROR:/;
}

sub complain
{
	my ($self, $text) = @_;

	append_to_file($self->{file}, localtime() . ": $text\n");
	return;
}

# Returns how many rounds got their work done, and all complaints.
sub stop
{
	my ($self) = @_;

	append_to_file("$self->{file}.stop", '');
	waitpid $self->{pid}, 0;
	return (-e "$self->{file}.done" ? slurp_file("$self->{file}.done") : 0,
		slurp_file($self->{file}));
}

1;
