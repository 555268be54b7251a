# Kills a server at each step of each operation, while rows are written and read.
#
# The servers take turns; with SCHEDULER_ALL_KILLS set, each dies at every step.
use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

use ShardTest qw(start_server start_coordinator add_node sql await);

my %servers = (
	coordinator => start_coordinator(),
	map { $_ => start_server($_) } qw(n1 n2));
add_node($_, $servers{$_}) for qw(n1 n2);

# A step waits for as long as its name is in the table gate.  A COPY waits at
# the first row whose column "waits" is not null.
$_->safe_psql('postgres', <<~'SQL') for values %servers;
	CREATE SCHEMA test;
	CREATE TABLE test.gate (step text);
	CREATE FUNCTION test.pass(text) RETURNS boolean LANGUAGE plpgsql AS $$
	BEGIN
		WHILE EXISTS (SELECT FROM test.gate WHERE step = $1) LOOP
			PERFORM pg_sleep(0.02);
		END LOOP;
		RETURN true;
	END $$;
	CREATE FUNCTION test.pass_command() RETURNS event_trigger LANGUAGE plpgsql
		AS 'BEGIN PERFORM test.pass(TG_TAG); END';
	CREATE EVENT TRIGGER gate ON ddl_command_end EXECUTE FUNCTION test.pass_command();
	CREATE DOMAIN test.gated AS boolean CHECK (VALUE IS NULL OR test.pass('COPY'));
	SQL

my $folder = PostgreSQL::Test::Utils::tempdir;
my $runs = 0;
my @acknowledged;

# Runs a script in the background.  An error does not end it.
sub start_psql
{
	my ($script) = @_;
	my $path = "$folder/" . ++$runs;
	append_to_file("$path.sql", $script);
	my @command = (
		'psql', '-XAtq', '-f', "$path.sql",
		$servers{coordinator}->connstr('postgres'));
	return {
		output => "$path.out",
		process => IPC::Run::start(
			\@command, '<', \undef, '>', "$path.out", '2>', "$path.err")
	};
}

sub start_traffic
{
	my $first = 10_000 * $runs;
	return start_psql(
		join '',
		map { "INSERT INTO t VALUES ($_) RETURNING k;\n\\! sleep 0.01\n" }
		  $first .. $first + 9_999),
	  start_psql(
		"SELECT count(*) FROM t WHERE k BETWEEN -1000 AND -1;\n\\! sleep 0.01\n"
		  x 10_000);
}

# Returns the reader's wrong answers.
sub stop_traffic
{
	my ($writer, $reader) = @_;
	for my $run ($writer, $reader)
	{
		$run->{process}->signal('TERM');
		$run->{process}->finish;
	}
	push @acknowledged, slurp_file($writer->{output}) =~ /^(\d+)\n/gm;
	return grep { $_ != 1000 } slurp_file($reader->{output}) =~ /^(\d+)\n/gm;
}

sub set_gate
{
	my ($server, $step) = @_;
	$servers{$server}->safe_psql('postgres',
		$step
		? "INSERT INTO test.gate VALUES ('$step')"
		: 'DELETE FROM test.gate');
	return;
}

# At the step "done", the call has returned but its transaction is still open.
sub kill_during
{
	my ($call, $place, $step, $victim) = @_;
	set_gate($place, $step);
	my $caller =
	  start_psql("BEGIN; $call; SELECT test.pass('done'); COMMIT;\n");
	await(
		q{SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'PgSleep'},
		$servers{$place});
	is( sql('SELECT count(*) FROM shard_progress JOIN pg_class ON oid = source WHERE rows_done > 0 AND bytes_done > rows_done'
		),
		1,
		'a copy shows its progress') if $step eq 'COPY';
	$servers{$victim}->stop('immediate');
	$servers{$victim}->start;
	set_gate($place);
	$caller->{process}->finish;
	return;
}

my $shard = q{SELECT shard_table('t', 'k', 2)};
my $is_sharded = q{SELECT count(*) > 0 FROM relations};
my $done = [ coordinator => 'done' ];
my @on_target = map { [ n2 => $_ ] } 'CREATE TABLE', 'COPY', 'CREATE INDEX';

# Bucket 0 starts on n1.  The effect tells whether the call has been committed.
my @operations = (
	{
		call => $shard,
		steps => [ @on_target, $done ],
		effect => $is_sharded,
		undo => q{SELECT unshard_table('t')}
	},
	{
		setup => $shard,
		call => q{SELECT move_bucket('t', 0, 'n2')},
		steps => [ @on_target, [ n2 => 'COMMENT' ], $done ],
		effect => q{SELECT count(DISTINCT ftserver) = 1 FROM pg_foreign_table},
		undo => q{SELECT move_bucket('t', 0, 'n1')}
	},
	{
		call =>
		  q{SELECT load_shards('t', 'SELECT -i, true FROM generate_series(1001, 1100) i')},
		steps => [ [ n2 => 'COPY' ], $done ],
		effect =>
		  q{SELECT CASE count(*) WHEN 0 THEN false WHEN 100 THEN true END
			FROM t WHERE k < -1000},
		undo => 'DELETE FROM t WHERE k < -1000'
	},
	{
		call => q{SELECT run_on_shards('CREATE INDEX {t:i} ON {t} ((-k))')},
		steps => [ [ n2 => 'CREATE INDEX' ], $done ],
		effect =>
		  q{SELECT min(result) = '3' FROM run_on_shards('SELECT count(*) FROM pg_index
			WHERE indrelid = (SELECT tableoid FROM {t} LIMIT 1)')},
		undo => q{SELECT run_on_shards('DROP INDEX {t:i}')}
	},
	{
		setup => q{SELECT move_bucket('t', 1, 'n1')},
		call => 'SELECT clean_up_shards()',
		steps => [ [ n2 => 'DROP TABLE' ] ],
		effect => 'SELECT count(*) = 0 FROM clean_up_shards()',
		undo =>
		  q{SELECT move_bucket('t', 1, 'n2'); SELECT move_bucket('t', 1, 'n1')}
	},
	{
		setup => q{SELECT move_bucket('t', 1, 'n2')},
		call => q{SELECT unshard_table('t')},
		steps => [
			[ coordinator => 'COPY' ],
			[ coordinator => 'CREATE INDEX' ],
			$done
		],
		effect => "SELECT NOT ($is_sharded)",
		undo => $shard
	});

sql(<<~'SQL');
	CREATE TABLE t (k int PRIMARY KEY, waits test.gated);
	CREATE INDEX ON t (waits);
	INSERT INTO t SELECT -i, CASE WHEN i > 500 THEN true END FROM generate_series(1, 1000) i;
	SQL

# What is wrong with the rows, the shards, or the number of tables on the nodes.
sub faults
{
	my $keys = join ',', @acknowledged, -1000 .. -1;
	my $faults = sql(<<~"SQL");
		SELECT count(*) FROM clean_up_shards() \\gset
		SELECT * FROM check_shards();
		SELECT 'lost', unnest('{$keys}'::int[]) EXCEPT SELECT 'lost', k FROM t;
		SELECT 'doubled', k FROM t GROUP BY k HAVING count(*) > 1;
		SQL
	my $extra = -sql('SELECT count(*) FROM shards');
	$extra +=
	  $servers{$_}->safe_psql('postgres',
		q{SELECT count(*) FROM pg_tables WHERE schemaname = 'public'})
	  for qw(n1 n2);
	return $faults . ($extra ? "$extra extra tables" : '');
}

my @victims = sort keys %servers;
for my $operation (@operations)
{
	my ($call, $effect) = @$operation{qw(call effect)};
	my ($name) = $call =~ /(\w+)\(/;
	my @kills;
	for my $step (@{ $operation->{steps} })
	{
		push @victims, shift @victims;
		push @kills, [ @$step, $_ ]
		  for $ENV{SCHEDULER_ALL_KILLS} ? @victims : $victims[0];
	}

	sql($operation->{setup}) if $operation->{setup};
	for my $kill (@kills)
	{
		my @traffic = start_traffic();
		kill_during($call, @$kill);
		sql($call) if (sql($effect) || die "$name is half done\n") eq 'f';
		my @misread = stop_traffic(@traffic);
		is(sql($effect) . faults() . "@misread",
			't', "$name at $kill->[1], when $kill->[2] is killed");
		sql($operation->{undo});
	}
}
cmp_ok(scalar @acknowledged, '>', 0, 'rows were written meanwhile');

done_testing();
