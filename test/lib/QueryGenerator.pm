# Random tables, layouts and queries, all drawn from Perl's rand().
#
# Every query has just one right answer: whatever picks among rows first orders
# them by all their columns.  A column is [name, kind], and a scope lists those
# that an expression may read, the innermost query's first.
package QueryGenerator;

use strict;
use warnings;

use Exporter 'import';
use List::Util qw(shuffle);

our @EXPORT_OK = qw(random_tables random_query);

my @tables = map { "t$_" } 1 .. 6;
my %kinds = (a => 'int', b => 'int', c => 'text', d => 'num');
my ($names, $budget, @with_queries);

# Some rules need much to coincide, so layouts and queries lean one way at a time.
my ($colocated_share, $key_share);

sub pick { my @choices = @_; return $choices[ rand @choices ]; }
sub chance { my ($share) = @_; return rand() < $share; }
sub list { my @items = @_; return join ', ', @items; }

sub constant
{
	my ($kind) = @_;

	# Small values are commoner, so that some buckets are full and some empty.
	my $value = int(rand() * rand() * 8);
	return "'" . qw(a B c ab A b Ba d) [$value] . "'" if $kind eq 'text';
	return $kind eq 'num' ? $value . pick('.0', '.0', '.5') : $value;
}

# What the nodes cannot work out reaches them as a parameter.
sub value
{
	my ($kind) = @_;
	return constant($kind) if chance(0.85);
	return
		'local_only('
	  . constant($kind)
	  . ($kind eq 'text' ? '::text)' : ')');
}

# A layout is the clause for the parent, then each partition's bound.
sub hash_layout
{
	my ($key, $modulus) = @_;
	return (
		"HASH ($key)",
		map { "FOR VALUES WITH (MODULUS $modulus, REMAINDER $_)" }
		  0 .. $modulus - 1);
}

sub random_layout
{
	my ($modulus) = @_;
	return (
		'RANGE (a)',
		'FOR VALUES FROM (0) TO (2)',
		'FOR VALUES FROM (2) TO (5)',
		'DEFAULT') if chance(0.15);
	return ('LIST (c)', "FOR VALUES IN ('a', NULL)", 'DEFAULT') if chance(0.1);
	return hash_layout(pick('a', 'a', 'b', 'c', 'd', 'a, b', 'b, a', '(a + 1)'),
		chance(0.3) ? pick(1, 2, 4) : $modulus);
}

sub random_table
{
	my ($table, $modulus) = @_;
	my $columns = list(
		'a ' . pick(qw(int int bigint smallint)),
		'b ' . pick(qw(int bigint)),
		'c '
		  . pick('text', 'text', 'varchar(5)', 'char(2)', 'text COLLATE "C"'),
		'd numeric(5, 1)');
	my @rows = map {
		'('
		  . list(map { chance(0.12) ? 'NULL' : constant($kinds{$_}) }
			  qw(a b c d))
		  . ')'
	} 0 .. pick(0, 5, 12, 12, 20, 20);
	my $sql = "CREATE TABLE whole.$table ($columns);"
	  . "INSERT INTO whole.$table VALUES ${\list(@rows)}; ANALYZE whole.$table;";
	return "$sql CREATE TABLE sharded.$table AS TABLE whole.$table;"
	  if $table ne 't1' && chance(0.15);

	my $colocated = chance($colocated_share);
	my ($key, @bounds) =
	  $colocated ? hash_layout('a', $modulus) : random_layout($modulus);
	my $shift = !$colocated && chance(0.3) ? 1 : 0;
	$sql .= "CREATE TABLE $_.$table ($columns) PARTITION BY $key;"
	  for qw(sharded stored);
	while (my ($i, $bound) = each @bounds)
	{
		$sql .= <<~"SQL";
			CREATE TABLE stored.${table}_$i PARTITION OF stored.$table $bound;
			CREATE FOREIGN TABLE sharded.${table}_$i PARTITION OF sharded.$table $bound
				SERVER n${\(($i + $shift) % 3 + 1)} OPTIONS (schema_name 'stored');
			SQL
	}
	return <<~"SQL";
		$sql INSERT INTO stored.$table TABLE whole.$table;
		SELECT scheduler.import_partitioned_table('sharded.$table');
		SQL
}

# Makes the same tables in the schemas "whole" and "sharded".  Their sizes are
# then misstated, so that the rules for large tables get their turn.
sub random_tables
{
	my $modulus = pick(2, 3, 3, 4);
	my $varied_share = pick(0.1, 0.6);
	$colocated_share = pick(0.3, 0.6, 1);
	my $sql = 'DELETE FROM scheduler.relations;';
	$sql .= "DROP SCHEMA IF EXISTS $_ CASCADE; CREATE SCHEMA $_;"
	  for qw(whole sharded stored);
	for my $table (@tables)
	{
		$sql .= random_table($table, $modulus);
		$sql .=
		  "ALTER TABLE sharded.$table ALTER $_ SET (n_distinct = -0.5, n_distinct_inherited = -0.5);"
		  for grep { chance($varied_share) } qw(a b c d);
		$sql .= "ANALYZE sharded.$table;" if chance(0.8);
		$sql .=
			"UPDATE pg_class SET reltuples = ${\pick(20, 1e3, 1e5, 1e6, 1e6)} "
		  . "WHERE oid = 'sharded.$table'::regclass;";
	}
	return $sql;
}

sub column
{
	my ($columns, $kind) = @_;
	my @fitting = grep { $_->[1] eq $kind } @{$columns};
	return constant($kind) . ($kind eq 'text' ? '::text' : '+0') if !@fitting;
	my @keys = grep { $_->[0] =~ /[.]a$/ } @fitting;
	return pick(@keys && chance($key_share) ? @keys : @fitting)->[0];
}

sub kind { return pick(qw(int int int int text num)); }

sub expression
{
	my ($scope, $kind) = @_;
	my $column = column($scope->[0], $kind);
	return $column if chance(0.72);
	if ($budget >= 0 && chance(0.25))
	{
		my $subquery = scalar_subquery($scope, $kind);
		return pick($subquery, $subquery, "coalesce($column, $subquery)",
			"CASE WHEN ${\comparison($scope)} THEN $subquery ELSE $column END");
	}
	return pick(
		"coalesce($column, ${\constant($kind)})",
		"nullif($column, ${\column($scope->[0], $kind)})",
		"CASE WHEN ${\comparison($scope)} THEN $column END",
		"local_only($column)",
		constant($kind) . ($kind eq 'text' ? '::text' : '+0'),
		$kind eq 'text' ? "lower($column)" : "($column + 1)");
}

sub comparison
{
	my ($scope) = @_;
	my $kind = kind();
	my $column = column($scope->[0], $kind);
	return pick(
		"$column ${\pick(qw(= = < >= <>))} ${\value($kind)}",
		"$column IN (${\list(map { value($kind) } 1 .. 3)})",
		"$column IS ${\pick('', 'NOT ', 'NOT ')}NULL",
		"$column ${\pick(qw(= <= <>))} ${\column($scope->[0], $kind)}");
}

# A condition between two sets of columns; mostly an equality.
sub link_between
{
	my ($one, $other) = @_;
	my $kind = kind();
	my $other_kind = $kind ne 'text' && chance(0.1) ? pick(qw(int num)) : $kind;
	my $link = join ' ', column($one, $kind),
	  chance(0.88) ? '=' : pick('<', '<>', 'IS NOT DISTINCT FROM'),
	  column($other, $other_kind)
	  . ($kind ne 'text' && chance(0.08) ? ' + 1' : '');
	return $link if chance(0.8);
	return
	  "($link ${\pick(qw(AND AND AND OR))} ${\link_between($one, $other)})";
}

sub condition
{
	my ($scope) = @_;
	my $kind = kind();
	return "(${\condition($scope)} ${\pick(qw(AND OR))} ${\condition($scope)})"
	  if chance(0.25);
	return comparison($scope) if $budget < 0 || chance(0.4);

	my $column = column($scope->[0], $kind);
	if (chance(0.4))
	{
		my $query =
		  chance(0.6) ? 'SELECT ' . (rows($scope))[0] : query($scope, $kind);
		return
			'('
		  . pick('', 'NOT ', comparison($scope) . ' OR ')
		  . "EXISTS ($query))";
	}
	return "$column ${\pick(qw(= < >=))} ${\scalar_subquery($scope, $kind)}"
	  if chance(0.3);
	return
	  "$column ${\pick('IN', 'IN', 'NOT IN', 'NOT IN', '>= ALL', '< ANY')} (${\query($scope, $kind)})";
}

sub aggregate
{
	my ($scope, $kind) = @_;
	my $column = column($scope->[0], $kind);
	my $any = column($scope->[0], kind());
	my $filter = chance(0.15) ? " FILTER (WHERE ${\comparison($scope)})" : '';
	my %calls = (
		int => [
			'count(*)', 'count(*)',
			"count($any)", "count(DISTINCT $any)",
			"sum($column)", "sum(DISTINCT $column)",
			"max($column)"
		],
		num =>
		  [ "avg($column)", "sum($column)", "min($column)", "stddev($column)" ],
		text => [ "min($column)", "string_agg($column, '' ORDER BY $column)" ]);
	my $call = pick(@{ $calls{$kind} }) . $filter;
	return $kind eq 'num' ? "round($call, 1)" : $call;
}

sub scalar_subquery
{
	my ($outer, $kind) = @_;
	return "(SELECT * FROM (${\query($outer, $kind)}) s ORDER BY 1 LIMIT 1)"
	  if chance(0.2);
	return "(ARRAY(SELECT * FROM (${\query($outer, $kind)}) s ORDER BY 1))[2]"
	  if chance(0.1);
	my ($rows, $scope) = rows($outer);
	my $having =
	  chance(0.2)
	  ? " HAVING count(*) ${\pick(qw(< > =))} ${\pick(0, 1, 2)}"
	  : '';
	return "(SELECT ${\aggregate($scope, $kind)} $rows$having)";
}

# These return SQL for FROM, and its columns.
sub from_item
{
	my ($outer, $left) = @_;
	my $name = 'r' . ++$names;
	my ($source, @kinds);
	if (--$budget > 0 && chance(0.3))
	{
		my $lateral = $left && chance(0.25);
		@kinds = ('int', map { kind() } 1 .. 2);
		$source = ($lateral ? 'LATERAL' : '')
		  . " (${\query($lateral ? [$left] : $outer, @kinds)})";
	}
	elsif (@with_queries && chance(0.4))
	{
		($source, @kinds) = @{ pick(@with_queries) };
	}
	else
	{
		($source, @kinds) = (pick(@tables), @kinds{qw(a b c d)});
	}
	my @names = qw(a b c d) [ 0 .. $#kinds ];
	return ("$source $name(${\list(@names)})",
		[ map { [ "$name.$names[$_]", $kinds[$_] ] } 0 .. $#kinds ]);
}

sub join_tree
{
	my ($outer) = @_;
	my ($sql, $columns) = from_item($outer);
	while ($budget > 0 && chance(0.55))
	{
		my $type = pick(qw(INNER INNER INNER LEFT LEFT RIGHT FULL));
		my ($other, $more) =
			chance(0.15)
		  ? join_tree($outer)
		  : from_item($outer, $type =~ /INNER|LEFT/ ? $columns : undef);
		my $on = link_between($columns, $more);
		$columns = [ @{$columns}, @{$more} ];
		$on .= ' AND ' . condition([$columns]) if chance(0.2);
		$sql = "($sql $type JOIN $other ON $on)";
	}
	return ($sql, $columns);
}

# FROM and WHERE, and the scope within them.
sub rows
{
	my ($outer) = @_;
	my ($from, $columns) = join_tree(chance(0.2) ? $outer : []);
	my $scope = [ $columns, @{$outer} ];
	my @where;
	push @where, link_between($columns, pick(@{$outer}))
	  if @{$outer} && chance(0.7);
	push @where, condition($scope) if chance(0.55);
	return ("FROM $from" . (@where ? ' WHERE ' . join ' AND ', @where : ''),
		$scope);
}

sub grouped_select
{
	my ($rows, $scope, @kinds) = @_;
	my (@keys, @outputs);
	my $counts_distinct = chance(0.2);
	my $count = sub { "count(DISTINCT ${\column($scope->[0], kind())})" };
	for my $kind (@kinds)
	{
		my $is_key = chance(0.5);
		push @keys, column($scope->[0], $kind) if $is_key;
		push @outputs,
		  $is_key ? $keys[-1]
		  : $counts_distinct
		  && $kind eq 'int' ? $count->() . ' * 10 + ' . $count->()
		  : aggregate($scope, $kind);
	}
	push @keys, column($scope->[0], kind()) if chance(0.2);
	my $group = list(@keys);

	# Under a set operation, PostgreSQL fails to null a constant key of a set.
	if (@keys && !(grep { !/^r/ } @keys) && chance(0.3))
	{
		$group = pick(
			"ROLLUP ($group)",
			"CUBE ($group)",
			"GROUPING SETS (($group), $keys[0])");
		$outputs[0] = "grouping($keys[-1])"
		  if $kinds[0] eq 'int' && chance(0.3);
	}
	my $sql =
		"SELECT ${\list(@outputs)} $rows"
	  . (@keys ? " GROUP BY $group" : '')
	  . (chance(0.2) ? " HAVING ${\aggregate($scope, 'int')} > 1" : '');

	# Before 18, it also fails to sort by a key that WHERE equates to a constant.
	return $group =~ /^[A-Z]/ ? "SELECT * FROM ($sql OFFSET 0) s" : $sql;
}

sub window
{
	my ($scope) = @_;
	my $partition =
	  chance(0.8) ? 'PARTITION BY ' . column($scope->[0], kind()) : '';
	return pick('rank()', 'count(*)', "sum(${\column($scope->[0], 'int')})")
	  . " OVER ($partition ORDER BY ${\column($scope->[0], kind())})";
}

sub plain_select
{
	my ($outer, @kinds) = @_;
	my ($rows, $scope) = rows($outer);
	return grouped_select($rows, $scope, @kinds) if chance(0.3);
	my @outputs =
	  map {
		$_ eq 'int' && chance(0.1) ? window($scope) : expression($scope, $_)
	  } @kinds;
	return
		'SELECT '
	  . (chance(0.12) ? 'DISTINCT ' : '')
	  . list(@outputs)
	  . " $rows";
}

sub order_by
{
	my ($count) = @_;
	return list(map { $_ . pick('', ' DESC', ' NULLS FIRST') } 1,
		shuffle(2 .. $count));
}

sub limit
{
	return pick(
		'LIMIT 1',
		'LIMIT 4',
		'LIMIT 3 OFFSET 2',
		'LIMIT local_only(2) OFFSET 1',
		'OFFSET 2',
		'FETCH FIRST 2 ROWS WITH TIES');
}

# A query whose columns are of the given kinds.
sub query
{
	my ($outer, @kinds) = @_;
	my $sql = plain_select($outer, @kinds);
	$sql =
	  "($sql) ${\pick(qw(UNION UNION INTERSECT EXCEPT))} ${\pick('', 'ALL')} (${\query($outer, @kinds)})"
	  if $budget >= 0 && chance(0.2);
	return
	  "SELECT DISTINCT ON (1) * FROM ($sql) s ORDER BY ${\order_by(0 + @kinds)} ${\pick('', limit())}"
	  if chance(0.04);
	return chance(0.1)
	  ? "($sql) ORDER BY ${\order_by(0 + @kinds)} ${\limit()}"
	  : $sql;
}

# Returns a query, and whether the order of its rows is defined.
sub random_query
{
	($names, $budget, @with_queries) = (0, pick(1, 2, 2, 3, 4, 5));
	$key_share = pick(0.2, 0.6, 0.9);
	my @kinds = map { kind() } 0 .. rand 3;
	my $with = '';
	if (chance(0.15))
	{
		$with = "WITH w AS (${\query([], qw(int int text))}) ";
		push @with_queries, [qw(w int int text)];
		$budget += 2;
	}
	my $sql = query([], @kinds);

	# A set-returning function keeps the rules out, which leaves the floor.
	$sql = "SELECT *, generate_series(1, 1) FROM ($sql) s WHERE true"
	  if chance(0.08);
	return ("$with$sql", 0) if chance(0.7);
	return ("${with}SELECT * FROM ($sql) s ORDER BY ${\order_by(0 + @kinds)}",
		1);
}

1;
