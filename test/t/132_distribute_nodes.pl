# Distributed queries on real nodes: a lost node, and one that collates otherwise.
use strict;
use warnings;

use ShardedCluster qw(start_sharded_cluster);
use Test::More;

my ($coordinator, @nodes) = start_sharded_cluster();

sub sql
{
	my ($statements) = @_;
	my (undef, $stdout) = $coordinator->psql('postgres',
		"SET scheduler.distribute = strict; SET scheduler.trust_copies = on; $statements"
	);
	return $stdout;
}

$coordinator->safe_psql('postgres',
	'ANALYZE orders, customers; SELECT enable_distribution()');

my $first = 'SELECT note FROM orders ORDER BY note LIMIT 3';
like(
	sql("EXPLAIN $first"),
	qr/limit in each instance/,
	'nodes that collate alike order text');

# The same shards cannot have another collation, so only the answer is changed.
$nodes[0]->safe_psql('postgres',
	"UPDATE pg_database SET datcollate = 'POSIX' WHERE datname = 'postgres'");
like(
	sql("EXPLAIN $first"),
	qr/\A(?!.*limit in each).*Distributed/s,
	'otherwise the coordinator does');
is(sql($first), sql("SET search_path = whole; $first"), 'with the same result');

my $shuffled = <<~'SQL';
	SELECT region_id, count(*), avg(total) FROM orders o JOIN customers c ON o.id % 600 = c.customer_id
	WHERE total > (SELECT avg(total) FROM orders) GROUP BY 1 ORDER BY 1
	SQL
my $expected = sql("SET search_path = whole; $shuffled");
like($expected, qr/^4[|]/m, 'one server answers');
is(sql($shuffled), $expected, 'and so do three nodes');
$nodes[1]->stop('immediate');
is(sql($shuffled), $expected, 'and two of them');
is(sql('SELECT count(o) FROM orders o'), 36000, 'the floor fails over too');

done_testing();
