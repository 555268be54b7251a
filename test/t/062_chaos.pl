# The runtime under random plans, clusters and faults; see test/chaos/chaos.h.
# SCHEDULER_SEEDS=FIRST..LAST tries other seeds.
use strict;
use warnings;

use Cwd qw(abs_path);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => '"make examples" builds test/chaos/chaos.so'
  unless -e 'test/chaos/chaos.so';

my $library = abs_path('test/chaos/chaos.so');
my ($first, $final) = split /\.\./, $ENV{SCHEDULER_SEEDS} // '1..5000';
my $server = PostgreSQL::Test::Cluster->new('chaos');
$server->init;
$server->start;
$server->safe_psql('postgres',
	"CREATE FUNCTION chaos(seed int) RETURNS text AS '$library' LANGUAGE c");

my ($status, $output, $errors) = $server->psql(
	'postgres', qq{
	SELECT what, count(*)
	FROM generate_series($first, $final) seed, string_to_table(chaos(seed), ',') what
	GROUP BY 1 ORDER BY 1});
is($errors, '', "seeds $first to $final break no rule");
note $output;

# The rules prove little unless the runs reach the cases that they are about.
my %runs = split /[|\n]/, $output;
cmp_ok($runs{$_} // 0, '>=', ($final - $first) / 500, "some runs saw: $_")
  for qw(retry node_lost output_lost input_lost stolen drained speculative),
  'finished despite a loss', 'finished streaming', 'no node left',
  'no attempt left', 'bad jobs';

done_testing();
