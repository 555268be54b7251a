# The manual against the extension that it describes.
use strict;
use warnings FATAL => 'all';

use File::Basename qw(fileparse dirname);
use MarkdownPage qw(page_ok);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->start;

my @pages = ('README.md', 'CONTRIBUTING.md', glob 'docs/*.md');
my $other_tests = join '', map { slurp_file($_) } glob 'test/t/*.pl';

# A page's examples run after test/manual/PAGE.sql, or else on a new extension.
# Those that need more than one server have a test of their own.
for my $page (grep { slurp_file($_) =~ /^```sql/m } @pages)
{
	my $setup = 'test/manual/' . fileparse($page, '.md') . '.sql';

	next if !-e $setup && index($other_tests, "'$page'") >= 0;
	page_ok($node, $page,
		-e $setup ? "\\i $setup\n" : 'CREATE EXTENSION scheduler;');
}

my ($plan) = slurp_file('docs/plans.md') =~ /^```json\n(.*?)^```/ms;
$node->safe_psql('postgres', slurp_file('test/manual/assign.sql'));
is( $node->safe_psql('postgres', <<"SQL"),
SELECT string_agg(partitioning, ' ' ORDER BY fragment_id) FROM scheduler.fragments('$plan')
SQL
	'single bucketed source',
	'the plan of docs/plans.md is scheduled');

my ($scope, @documented);
for (split /\n/, slurp_file('docs/options.md') =~ s/.*?^\#\#//msr)
{
	$scope = $_ if /^Read by/;
	my ($name, $default) = /^[|][ ]`([\w.]+)`[ ][|][ ]*([^|]*?)[ ]*[|]/ or next;
	push @documented, $name =~ /[.]/
	  ? "$name=$default"
	  : "scheduler.$name=$default $scope";
}
my @settings = split /\n/, $node->safe_psql('postgres', <<'SQL');
LOAD 'scheduler';
SELECT concat(name, '=', current_setting(name), ' ' || substring(extra_desc FROM '^Read by.*'))
FROM pg_settings WHERE name LIKE 'scheduler.%'
UNION ALL
SELECT 'scheduler.query_id= ' || extra_desc FROM pg_settings WHERE name = 'scheduler.seed'
SQL
is_deeply(
	[ sort @documented ],
	[ sort @settings ],
	'each option is listed once, with its default and the calls that read it');

my $manual = join '', map { slurp_file($_) } @pages;
my @names = split /\n/, $node->safe_psql('postgres', <<'SQL');
SELECT proname FROM pg_proc WHERE pronamespace = 'scheduler'::regnamespace
UNION
SELECT relname FROM pg_class
WHERE relnamespace = 'scheduler'::regnamespace AND relkind IN ('r', 'v')
SQL
is_deeply([ grep { !/^_/ && $manual !~ /(?:`|^\#.*\b|^)$_\b/m } @names ],
	[], 'each function, table and view is documented');

# A link's target is a file, a heading of the page, or a heading of another.
sub leads_somewhere
{
	my ($page, $link) = @_;
	my ($file, $anchor) = split /\#/, $link;
	my $target = $file ? dirname($page) . "/$file" : $page;

	return -e $target if !-e $target || !defined $anchor;
	return
	  grep { lc(s/[^\w -]//gr =~ tr/ /-/r) eq $anchor }
	  slurp_file($target) =~ /^\#+[ ](.*)/mg;
}

my @broken;
for my $page (@pages, 'CHANGELOG.md')
{
	push @broken, map { "$page: $_" }
	  grep { !leads_somewhere($page, $_) }
	  slurp_file($page) =~ /\]\((?!http)([^)]+)/g;
}
is_deeply(\@broken, [], 'links lead somewhere');

is_deeply(
	[ split /\n/,
		$node->safe_psql('postgres',
			<<'SQL') ], [], 'every object has a comment');
SELECT pg_describe_object(classid, objid, 0) FROM pg_depend d
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'scheduler')
  AND classid <> 'pg_type'::regclass
  AND NOT EXISTS (SELECT FROM pg_description
                  WHERE (classoid, objoid, objsubid) = (d.classid, d.objid, 0))
SQL

done_testing();
