# Writing plans for run_plan() briefly.
package PlanTest;

use strict;
use warnings;

use Exporter 'import';
use JSON::PP;

our @EXPORT_OK = qw(scan exchange join_of union_of fragment plan_of run_plan);

sub scan
{
	my ($relation, %members) = @_;
	return { op => 'scan', relation => $relation, %members };
}

# An exchange has the id of its first sender, so {#2} reads fragment 2.
sub exchange
{
	my ($type, @from) = @_;
	return { op => 'exchange', id => $from[0], type => $type, from => \@from };
}

sub join_of
{
	my ($probe, $build, %members) = @_;
	return { op => 'join', inputs => [ $probe, $build ], %members };
}

sub union_of
{
	my @inputs = @_;
	return { op => 'union', inputs => \@inputs };
}

# The columns are written as in SQL: 'id bigint, note text'.
sub fragment
{
	my ($root, $sql, $columns, %members) = @_;
	$members{columns} = [
		map {
			/^(\S+) (.*?)(?: COLLATE (.*))?$/
			  ? { name => $1, type => $2, collation => $3 }
			  : die $_
		  }
		  split /, /,
		$columns
	  ]
	  if defined $columns;
	return { root => $root, sql => $sql, %members };
}

# The fragments are numbered from 0.  Unless it says, the first is the caller's.
sub plan_of
{
	my @fragments = map { { id => $_, %{ $_[$_] } } } 0 .. $#_;
	$fragments[0]{partitioning} = 'coordinator'
	  unless exists $fragments[0]{partitioning};
	return JSON::PP->new->canonical->encode({ fragments => \@fragments });
}

# A FROM item.
sub run_plan
{
	my ($plan, $columns, $options, $params) = @_;
	$options //= '';
	$params //= '{}';
	return
	  "run_plan(\$plan\$$plan\$plan\$, '{$options}', \$p\$$params\$p\$) AS t($columns)";
}

1;
