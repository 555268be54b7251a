# The parsers that are fuzzed: their seeds, and the statements that reach them.
package Targets;

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(targets seeds);

sub _schedules
{
	my ($plan, $options) = @_;
	return (
		(   map { "SELECT count(*) FROM $_($plan, $options)" }
			  qw(fragments splits destinations node_loads schedule)),
		map { "SELECT length(explain($plan, $options, '$_'))" }
		  qw(text dot starrocks));
}

# Little output and an end keep a tiny buffer or a huge split from taking minutes.
sub _simulation
{
	my ($plan, $options) = @_;
	return <<~"SQL";
		SELECT count(*) FROM simulate_queries(jsonb_set(
			'{"queries": [{"timeout_ms": 60000}], "output_ratio": 1e-6}',
			'{queries,0,plan}', $plan), $options)
		SQL
}

# The ways in which a client prints lines of cells.
my %FORMS = (
	bare => sub { return shift },
	windows => sub { return "\x{FEFF}" . shift =~ s/\n/\r\n/gr },
	csv =>
	  sub { return shift =~ s/"/""/gr =~ s/\t/","/gr =~ s/^(.*)$/"$1"/gmr },
	box => sub {
		my ($head, @rows) = map { '| ' . s/\t/ | /gr . " |\n" } split /\n/,
		  shift;
		return join '', "mysql> SHOW;\n+--+\n$head+--+\n", @rows, "+--+\n",
		  @rows . " rows in set (0.01 sec)\n";
	},
	aligned => sub {
		my ($head, @rows) = map { ' ' . s/\t/ | /gr . "\n" } split /\n/, shift;
		return join '', "trino> SHOW;\n", $head,
		  $head =~ tr/|\n/-/cr =~ tr/|/+/r,
		  @rows, "\nQuery 1, FINISHED, 1 node\n";
	},
	vertical => sub { return _records(shift, "*** 1. row ***\n", ': ') },
	records => sub { return _records(shift, "-[ RECORD 1 ]---\n", ' | ') },

	# Trino's plan is one cell of many lines.
	csv_cell => sub { return shift =~ s/"/""/gr =~ s/\n(.*)/\n"$1"/sr },
	tsv_cell => sub { return shift =~ s/^.*\n//r =~ s/\n/\\n/gr },
	record_cell => sub {
		return "-[ RECORD 1 ]---\n" . shift =~ s/\n/ | /r =~
		  s/\n/\n           | /gr;
	});

sub _records
{
	my ($text, $title, $separator) = @_;
	my ($names, @rows) = map { [ split /\t/ ] } split /\n/, $text;
	my $records = '';

	for my $row (@rows)
	{
		$records .= $title;
		$records .= $names->[$_] . $separator . ($row->[$_] // '') . "\n"
		  for 0 .. $#$names;
	}
	return $records;
}

# In a statement, :input is the mutant, :policy an object that names a policy,
# and any other :name an input that the target of that name has accepted.  The
# share is a percentage of all inputs.
sub targets
{
	my @imports = _schedules('import_plan(:input)',
		q{:policy::jsonb || '{"assume_relations": true}'});
	my @profiles =
	  map { "SELECT count(*) FROM $_(:input)" } qw(import_profile diagnose);

	push @imports, $profiles[1];

	return (
		{
			name => 'plan',
			share => 22,
			is_json => 1,
			statements => [
				_schedules(':input', ':policy'),
				_simulation(':input', ':policy'),
				'SELECT count(*) FROM diagnose(:input, :policy)'
			]
		},
		{
			name => 'options',
			share => 10,
			is_json => 1,
			statements => [
				_schedules(':plan', ':input'),
				_simulation(':plan', ':input'),
				q{SELECT count(*) FROM assign('sales', :input)},
				'SELECT count(*) FROM rebalance_plan(:input)'
			]
		},
		{
			name => 'workload',
			share => 8,
			is_json => 1,
			statements => [
				map { "SELECT count(*) FROM $_(:input, :policy)" }
				  qw(simulate simulate_queries simulate_queries)
			]
		},
		{
			name => 'scenario',
			share => 8,
			is_json => 1,
			statements => ['SELECT count(*) FROM simulate_worker(:input)']
		},
		{
			name => 'starrocks',
			share => 12,
			title => "Explain String\n",
			forms => [qw(bare windows csv box vertical)],
			statements => \@imports
		},
		{
			name => 'presto',
			share => 12,
			title => "Query Plan\n",
			forms => [qw(bare windows aligned csv_cell tsv_cell record_cell)],
			statements => \@imports
		},
		{
			name => 'query_info',
			share => 6,
			is_json => 1,
			statements => \@imports
		},
		{
			name => 'profile',
			share => 6,
			forms => [qw(bare windows)],
			statements => \@profiles
		},
		{
			name => 'tasks',
			share => 2,
			is_json => 1,
			statements => \@profiles
		},
		{
			name => 'nodes',
			share => 5,
			writes => 1,
			forms => [qw(bare windows csv box aligned vertical records)],
			statements => ['SELECT import_nodes(:input)']
		},
		{
			name => 'shards',
			share => 5,
			writes => 1,
			forms => [qw(bare windows csv box vertical)],
			statements => [
				q{SELECT import_shards('log', :input)},
				q{SELECT import_shards('new', :input, 2, 'p1')},
				q{SELECT import_shards('new', :input, colocate_with => 'near')}
			]
		},
		{
			name => 'query',
			share => 4,
			statements => ['SELECT count(*) FROM run(:input) AS part (k text)']
		});
}

# A target's good inputs, in each form.  "@plan" in one stands for every plan.
sub seeds
{
	my ($target) = @_;
	my $path = __FILE__ =~ s{[^/]*$}{seeds/$target->{name}.txt}r;
	my @seeds;

	open my $file, '<:encoding(UTF-8)', $path or die "$path: $!\n";
	my $content = do { local $/ = undef; <$file> };
	close $file;

	for my $seed (split /^%%\n/m, $content)
	{
		my $titled = ($target->{title} // '') . $seed;

		push @seeds,
		  $seed =~ /\@plan/
		  ? map { $seed =~ s/\@plan/$_/r } seeds({ name => 'plan' })
		  : map { $FORMS{$_}->($titled) } @{ $target->{forms} // ['bare'] };
	}
	return @seeds;
}

1;
