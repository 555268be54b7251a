# A short run of the fuzzer.  scripts/fuzz makes a long one.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $server = PostgreSQL::Test::Cluster->new('fuzz');
$server->init(extra => [qw(--encoding=UTF8 --no-locale)]);
$server->start;

local @ENV{qw(PGHOST PGPORT)} = ($server->host, $server->port);
my ($report, $errors) = run_command([ $^X, 'test/fuzz/fuzz.pl', 10_000, 1 ]);

like($report, qr/^0 faults\z/m, 'each input gets a result or a clean error');
is($errors, '', 'the fuzzer has no complaint');

my %accepted =
  $report =~ /^(\w+) +\d+ tried, +(\d+)% accepted, refused with \d/mg;
is(keys %accepted, 12, 'every parser refuses some inputs');
cmp_ok($accepted{$_}, '>=', 10, "$_: enough are accepted to reach past it")
  for sort keys %accepted;

done_testing();
