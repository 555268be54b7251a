# What run_plan() returns, and what it refuses, while every node is well.
use strict;
use warnings;

use PlanTest qw(scan exchange join_of union_of fragment plan_of run_plan);
use ShardedCluster qw(start_sharded_cluster fails_with);
use Test::More;

my ($coordinator, @nodes) = start_sharded_cluster();

sub sql { return $coordinator->safe_psql('postgres', $_[0]); }

# Tests that a plan has the rows of a query of the coordinator's own tables.
sub agrees
{
	my ($name, $query, $plan, $columns, %with) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $digest =
	  "SELECT count(*), md5(string_agg(t::text, '' ORDER BY t::text)) FROM";
	my $set = $with{set} // '';
	return is(
		sql("$set; $digest "
			  . run_plan($plan, $columns, $with{options}, $with{params})),
		sql("$set; SET search_path = whole, public; $digest ($query) t"),
		$name);
}

my $pass_on = fragment(exchange(gather => 1));
my $orders = 'id bigint, customer_id int, total numeric, note text';
my $all_orders = fragment(scan('orders'), 'TABLE {orders}', $orders);

sub orders_by
{
	my @key = @_;
	return { %$all_orders, hash_by => \@key };
}

agrees('a gather', 'TABLE orders', plan_of($pass_on, $all_orders), $orders);
agrees(
	'a root that scans',
	'TABLE orders',
	plan_of(
		fragment(
			scan('orders'), 'TABLE {orders};',
			undef, partitioning => undef)),
	$orders);

# Orders are joined on id, which is not their key.
my $by_id =
  'SELECT region_id, count(*), sum(total) FROM customers c JOIN orders o ON c.customer_id = o.id % 700 GROUP BY 1';
my $sums = 'region_id int, n bigint, total numeric';
my $final = fragment(exchange(gather => 1),
	'SELECT region_id, sum(n)::bigint, sum(total) FROM {#1} GROUP BY 1');
my $keyed_orders = fragment(
	scan('orders'),
	'SELECT id % 700, total FROM {orders}',
	'k bigint, total numeric',
	hash_by => ['k']);
my $customers = fragment(
	scan('customers'),
	'TABLE {customers}',
	'customer_id int, region_id int',
	hash_by => ['customer_id']);
my $partial =
  'SELECT region_id, count(*), sum(total) FROM %s c JOIN %s o ON c.customer_id = o.k GROUP BY 1';
my %joins = (
	'bucket shuffle' => plan_of(
		$final,
		fragment(
			join_of(scan('customers'), exchange(bucket_shuffle => 2)),
			sprintf($partial, '{customers}', '{#2}'),
			$sums),
		$keyed_orders),
	hash => plan_of(
		$final,
		fragment(
			join_of(exchange(hash => 2), exchange(hash => 3)),
			sprintf($partial, '{#3}', '{#2}'),
			$sums),
		$keyed_orders,
		$customers),
	'round robin and broadcast' => plan_of(
		$final,
		fragment(
			join_of(exchange(round_robin => 2), exchange(broadcast => 3)),
			sprintf($partial, '{#3}', '{#2}'), $sums),
		$keyed_orders,
		$customers));

for my $kind (sort keys %joins)
{
	agrees("a join by $kind under $_",
		$by_id, $joins{$kind}, $sums, options => qq{"policy": "$_"})
	  for qw(balanced starrocks presto);
}

agrees(
	'a multicast is computed once for its readers',
	'SELECT count(*) FROM orders UNION ALL SELECT sum(id)::bigint FROM orders',
	plan_of(
		fragment(
			union_of(exchange(gather => 1), exchange(gather => 2)),
			'SELECT sum(n)::bigint FROM {#1} UNION ALL SELECT sum(n)::bigint FROM {#2}'
		),
		fragment(
			{ %{ exchange(multicast => 3) }, id => 31 },
			'SELECT count(*) FROM {#31}',
			'n bigint'),
		fragment(
			{ %{ exchange(multicast => 3) }, id => 32 },
			'SELECT sum(id) FROM {#32}',
			'n numeric'),
		$all_orders),
	'n bigint');
agrees(
	'an exchange with two senders, and a key of two columns',
	'SELECT id % 50, note < $$8$$, 2 * count(*) FROM orders GROUP BY 1, 2',
	plan_of(
		$pass_on,
		fragment(
			exchange(hash => 2, 3),
			'SELECT a, b, count(*) FROM {#2} GROUP BY 1, 2',
			'a bigint, b bool, n bigint'),
		(   fragment(
				scan('orders'),
				q{SELECT id % 50, note < '8' FROM {orders}},
				'a bigint, b bool',
				hash_by => [qw(a b)])) x 2),
	'a bigint, b bool, n bigint');
agrees(
	"the coordinator's own rows, shuffled to buckets",
	'SELECT o.id FROM orders o JOIN customers USING (customer_id) WHERE region_id = 1',
	plan_of(
		$pass_on,
		fragment(
			join_of(scan('orders'), exchange(bucket_shuffle => 2)),
			'SELECT id FROM {orders} JOIN {#2} USING (customer_id)',
			'id bigint'),
		fragment(
			{ op => 'values' },
			'SELECT customer_id FROM whole.customers WHERE region_id = 1',
			'customer_id int',
			partitioning => 'coordinator',
			hash_by => ['customer_id'])),
	'id bigint');
agrees(
	'a single fragment on a node, with a replicated relation',
	'SELECT region, count(*) FROM customers JOIN regions USING (region_id) GROUP BY 1',
	plan_of(
		$pass_on,
		fragment(
			join_of(exchange(gather => 2), scan('regions')),
			'SELECT region, count(*) FROM {#2} JOIN {regions} USING (region_id) GROUP BY 1',
			'region text, n bigint',
			partitioning => 'single'),
		$customers),
	'region text, n bigint');
agrees(
	'rows of no columns',
	'SELECT count(*) FROM orders',
	plan_of(
		$pass_on,
		fragment(
			exchange(gather => 2), 'SELECT count(*) FROM {#2}', 'n bigint'),
		fragment(scan('orders'), 'SELECT FROM {orders}', '')),
	'n bigint');
agrees(
	'an aggregate over no buckets',
	'SELECT 0',
	plan_of(
		$pass_on,
		fragment(
			exchange(gather => 2), 'SELECT count(*) FROM {#2}', 'n bigint'),
		{ %$all_orders, root => scan('orders', buckets => []) }),
	'n bigint');
agrees(
	"a $_ root with no shard left to read",
	'SELECT 1 WHERE false',
	plan_of(
		fragment(
			scan(
				'orders',
				shards => [],
				columns => [ { name => 'id', type => 'bigint' } ]),
			'TABLE {orders}',
			undef,
			partitioning => $_)),
	'id bigint') for qw(source bucketed);
agrees(
	'a bucket with no shard keeps the rows shuffled to it',
	'SELECT count(*), count(*) FILTER (WHERE satisfies_hash_partition($$public.orders$$::regclass, 12, 3, customer_id)) FROM orders',
	plan_of(
		fragment(
			exchange(gather => 1),
			'SELECT sum(n)::bigint, sum(m)::bigint FROM {#1}'),
		fragment(
			join_of(
				scan(
					'customers',
					id => 9,
					buckets => [3],
					columns => [
						{ name => 'c', type => 'int', source => 'customer_id' }
					]),
				exchange(bucket_shuffle => 2),
				type => 'right'),
			'SELECT count(*), count(c) FROM {#9} RIGHT JOIN {#2} ON c = customer_id',
			'n bigint, m bigint'),
		orders_by('customer_id')),
	'n bigint, m bigint');
agrees(
	'two scans of one relation are named in turn',
	'SELECT id FROM orders, generate_series(1, 2)',
	plan_of(
		$pass_on,
		fragment(
			union_of(scan('orders'), scan('orders')),
			'SELECT id FROM {orders} UNION ALL SELECT id FROM {orders}',
			'id bigint')),
	'id bigint');
agrees(
	'parameters stay values, in any fragment',
	q{SELECT id, $$'; {orders} $1 \$$, NULL::int FROM orders WHERE id < 7},
	plan_of(
		fragment(exchange(gather => 1), 'SELECT id, $2, $3::int FROM {#1}'),
		fragment(
			scan('orders'), 'SELECT id FROM {orders} WHERE id < $1 -- $9',
			'id bigint')),
	'id bigint, a text, b int',
	params => q[{7, "'; {orders} $1 \\\\", NULL}]);
agrees(
	"the nodes have the caller's settings",
	q{SELECT date_trunc('day', timestamptz '2024-01-01 20:00+00'), '01/02/2024'::date::text, 'offer'},
	plan_of(
		$pass_on,
		fragment(
			scan('regions'),
			q{SELECT date_trunc('day', timestamptz '2024-01-01 20:00+00'), '01/02/2024'::date::text,
			current_setting('enable_sort') || current_setting('my.own') FROM {regions} LIMIT 1},
			'a timestamptz, b text, c text',
			settings => { enable_sort => 'off', 'my.own' => 'er' })),
	'a timestamptz, b text, c text',
	set => q{SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'SQL, DMY'});
is( sql('SELECT string_agg(id::text, $$ $$) FROM '
		  . run_plan(
			plan_of(
				fragment(
					exchange(gather => 1),
					'SELECT id FROM {#1} ORDER BY id DESC LIMIT 3'),
				$all_orders),
			'id bigint')),
	'36000 35999 35998',
	"the root's order is kept");

# 36 MB of rows, which take many messages under the least work_mem.
my $wide = fragment(
	scan('orders'),
	'SELECT id, repeat(note, 30) FROM {orders}',
	'id bigint, note text',
	hash_by => ['id']);
for my $kind (qw(hash gather))
{
	agrees(
		"a large input by $kind",
		'SELECT count(*), sum(hashtext(id || repeat(note, 30))) FROM orders',
		plan_of(
			fragment(
				exchange(gather => 1),
				'SELECT sum(n)::bigint, sum(h)::bigint FROM {#1}'),
			fragment(
				exchange($kind => 2),
				'SELECT count(*), sum(hashtext(id || note)) FROM {#2}',
				'n bigint, h bigint'),
			$wide),
		'n bigint, h bigint',
		set => 'SET work_mem = 64');
}

sub refused
{
	my ($name, $plan, $sqlstate, $message, $columns) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return fails_with($coordinator,
		'SELECT * FROM ' . run_plan($plan, $columns // 'n int'),
		$sqlstate, $message, $name);
}

# A plan in which fragment 2 is as given, and sends through such an exchange.
sub sending
{
	my ($kind, $sql, $columns, %members) = @_;
	return plan_of(
		$pass_on,
		fragment(exchange($kind => 2), 'SELECT 1 FROM {#2}', 'n int'),
		fragment(scan('orders'), $sql, $columns, %members));
}

my $one = 'SELECT 1 FROM {orders}';
refused('no sql', sending(gather => undef, 'a int'),
	'22023', qr/fragment 2 has no "sql"/);
refused('no columns', sending(gather => $one),
	'22023', qr/fragment 2 has no "columns"/);
refused('no hash key', sending(hash => $one, 'a int'),
	'22023', qr/fragment 2 feeds a hash exchange, but has no "hash_by"/);
refused(
	'an unknown hash key',
	sending(hash => $one, 'a int', hash_by => ['b']),
	'22023', qr/fragment 2 has no "b" in its "columns"/);
refused(
	'a key that cannot be hashed',
	sending(hash => $one, 'a json', hash_by => ['a']),
	'42883', qr/fragment 2: column "a" of type json/);
refused(
	"a key that does not hash like $_->[0]",
	$_->[1] =~ s/"k","type":"bigint"/"k","type":"numeric"/r,
	'42804',
	qr/fragment 1 joins rows whose keys do not hash alike/,
	$sums)
  for [ "a table's", $joins{'bucket shuffle'} ],
  [ "another exchange's", $joins{hash} ];
refused(
	'senders whose keys do not hash alike',
	plan_of(
		$pass_on,
		fragment(exchange(hash => 2, 3), 'SELECT 1 FROM {#2}', 'n int'),
		orders_by('id'), orders_by('total')),
	'42804',
	qr/senders to exchange 2 have keys that do not hash alike/);
refused(
	'a setting that changes how values travel',
	sending(gather => $one, 'a int', settings => { DateStyle => 'SQL, DMY' }),
	'22023',
	qr/fragment 2 cannot have the setting "datestyle"/);
refused(
	'a column twice',
	sending(gather => $one, 'a int, a int'),
	'22023', qr/fragments\[2\].*duplicate column "a"/);
refused(
	'an unknown type',
	sending(gather => $one, 'a nothing'),
	'42704', qr/fragment 2: type "nothing" does not exist/);
agrees(
	'a type may be given by its OID',
	'SELECT id FROM orders',
	plan_of(
		$pass_on, fragment(scan('orders'), 'SELECT id FROM {orders}', 'id 20')),
	'id bigint');
refused(
	'an unknown OID',
	sending(gather => $one, 'a 1'),
	'42704', qr/fragment 2: type with OID 1 does not exist/);
refused(
	'a pseudo-type',
	sending(gather => $one, 'a record'),
	'0A000', qr/fragment 2: column "a" has pseudo-type/);
refused(
	'too few columns',
	sending(gather => $one, 'a int, b int'),
	'42601', qr/fragment 2: .*same number of columns/);
refused(
	'too many columns',
	sending(gather => 'SELECT 1, 2 FROM {orders}', 'a int'),
	'42601', qr/fragment 2: .*same number of columns/);
refused(
	'a column of another type',
	sending(gather => $one, 'a text'),
	'42804', qr/fragment 2: .*text and integer/);
refused(
	'a column of a wider type',
	sending(gather => 'SELECT id FROM {orders} WHERE false', 'a int'),
	'42804',
	qr/fragment 2 does not match.*"a" should have type integer, but has bigint/s
);
refused(
	'an unknown placeholder',
	sending(gather => 'TABLE {customers}', 'a int'),
	'42P01', qr/fragment 2: unknown placeholder \{customers\}/);
refused(
	"another fragment's exchange",
	sending(gather => 'TABLE {#1}', 'a int'),
	'42P01', qr/fragment 2: unknown placeholder \{#1\}/);
refused(
	'a missing parameter',
	sending(gather => 'SELECT $1 FROM {orders}', 'a int'),
	'42P02', qr/fragment 2: there is no parameter \$1/);
refused(
	'a mistyped name',
	sending(gather => 'SELECT idd FROM {orders}', 'a int'),
	'42703', qr/node "n\d": fragment 2: column "idd"/);
refused(
	"a node's error",
	sending(gather => 'SELECT 1 / (customer_id - 5) FROM {orders}', 'a int'),
	'22012', qr/node "n\d": fragment 2: division by zero/);
refused('a table sink', sending(gather => $one, 'a int', sink => 'table'),
	'0A000', qr/fragment 2 has a table sink/);
refused(
	'an unknown relation',
	plan_of($pass_on, fragment(scan('ordres'), $one, 'a int')),
	'42P01', qr/fragment 1 scans relation "ordres"/);
refused(
	'a column list of other types',
	plan_of($pass_on, fragment(scan('orders'), $one, 'a int')),
	'42804',
	qr/fragment 1: column "a" has type integer, but the column list has date/,
	'n date');
refused(
	"the coordinator's error",
	plan_of(fragment({ op => 'values' }, 'SELECT 1 / 0')),
	'22012', qr/fragment 0: division by zero/);
refused(
	"\"$_\" is no subquery",
	sending(gather => $_, 'a int'),
	'42601', qr/fragment 2: "sql" must be one SELECT/)
  for '', 'SELECT 1; SELECT 2', 'SELECT (1',
  'SELECT 1)) a UNION ALL SELECT 1 FROM ((SELECT 1';
agrees(
	"a backslash is text in the coordinator's fragments too",
	q{SELECT chr(92), ')'},
	plan_of(fragment({ op => 'values' }, q{SELECT '\\', ')'})),
	'a text, b text',
	set => 'SET standard_conforming_strings = off');

# A plan in which fragment 1 has this root, and fragments 2 and 3 may send to it.
sub combining
{
	my ($root, $senders) = @_;
	return plan_of(
		$pass_on,
		fragment($root, 'SELECT 1', 'n int'),
		($customers) x $senders);
}
refused(
	"a join of $_->[0]",
	combining(join_of(@$_[ 1, 2 ]), $_->[3]),
	'22023', qr/fragment 1 joins rows that may lie on different instances/)
  for [ 'shards and hashed rows', scan('orders'), exchange(hash => 2), 1 ],
  [
	'dealt and hashed rows',
	exchange(round_robin => 3),
	exchange(hash => 2),
	2
  ];
refused(
	'a union of shards and gathered rows',
	combining(union_of(scan('orders'), exchange(gather => 2)), 1),
	'22023',
	qr/union of fragment 1 would repeat an input/);
fails_with(
	$coordinator,
	'SET work_mem = 64; SET temp_file_limit = 1000; SELECT * FROM '
	  . run_plan(plan_of($pass_on, $wide), 'id bigint, note text'),
	'53400',
	qr/temp_file_limit/,
	'spools honour temp_file_limit');

done_testing();
