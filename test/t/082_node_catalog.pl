# Importing partitioned tables, probing nodes and measuring shards.
use strict;
use warnings;

use ShardedCluster
  qw(start_sharded_cluster start_standby add_server fails_with freeze thaw);
use Test::More;

my ($coordinator, $n1, $n2, $n3) = start_sharded_cluster();

sub sql { return $coordinator->safe_psql('postgres', $_[0]); }

# Each shard as bucket:path@nodes.
sub layout
{
	my ($relation) = @_;
	return sql(<<~"SQL");
		SELECT string_agg(concat(bucket, ':', path, '\@', nodes), ' ' ORDER BY bucket, path COLLATE "C")
		FROM (SELECT bucket, path, string_agg(node, '+' ORDER BY node) AS nodes
			  FROM shard_placements WHERE relation = '$relation' GROUP BY shard_id, bucket, path) s
		SQL
}

# Imports a table with a hash partition on each of the servers, and returns its group.
sub import_hashed
{
	my ($name, $type, @servers) = @_;
	my $modulus = @servers;
	return sql(
		"CREATE TABLE $name (key $type) PARTITION BY HASH (key);" . join(
			'',
			map {
				"CREATE FOREIGN TABLE ${name}_$_ PARTITION OF $name FOR VALUES WITH (MODULUS $modulus, REMAINDER $_) SERVER $servers[$_];"
			} 0 .. $#servers)
		  . "SELECT FROM import_partitioned_table('$name');"
		  . "SELECT colocation_group FROM relations WHERE name = '$name'");
}

is( sql('SELECT name, server, port FROM nodes ORDER BY node_id'),
	join("\n", map { join '|', $_->name, $_->name, $_->port } $n1, $n2, $n3),
	'each server becomes a node');

my $group = import_hashed('ints', 'int', qw(n1 n2));
is( layout('ints'),
	'0:public.ints_0@n1 1:public.ints_1@n2',
	'each remainder becomes a bucket');
is(import_hashed('bigs', 'bigint', qw(n1 n2)),
	$group, 'keys that hash alike are colocated');
isnt(import_hashed('texts', 'text', qw(n1 n2)), $group, 'other keys are not');
isnt(import_hashed('threes', 'int', qw(n1 n2 n3)),
	$group, 'nor is another modulus');
isnt(import_hashed('swapped', 'int', qw(n2 n1)), $group, 'nor other servers');

sql(<<~'SQL');
	CREATE TABLE events (year int, key int) PARTITION BY LIST (year);
	CREATE TABLE old PARTITION OF events FOR VALUES IN (1) PARTITION BY HASH (key);
	CREATE TABLE new PARTITION OF events DEFAULT PARTITION BY HASH (key);
	CREATE FOREIGN TABLE old_0 PARTITION OF old FOR VALUES WITH (MODULUS 2, REMAINDER 0) SERVER n1
		OPTIONS (schema_name 'A.b', table_name 'it''s";');
	CREATE FOREIGN TABLE old_1 PARTITION OF old FOR VALUES WITH (MODULUS 2, REMAINDER 1) SERVER n2;
	CREATE FOREIGN TABLE new_1 PARTITION OF new FOR VALUES WITH (MODULUS 2, REMAINDER 1) SERVER n2;
	SELECT import_partitioned_table('events', 'history');
	SQL
is( layout('history'),
	q{0:"A.b"."it's"";"@n1 1:public.new_1@n2 1:public.old_1@n2},
	'a hashed level gives the buckets, and remote names the paths');
is(sql(q{SELECT colocation_group FROM relations WHERE name = 'history'}),
	$group, 'such a table is colocated too');

sql(<<~'SQL');
	INSERT INTO replicas SELECT relation_id, shard_id, 3 FROM shards WHERE path = 'public.old_1';
	DROP FOREIGN TABLE old_0;
	CREATE FOREIGN TABLE flat PARTITION OF events FOR VALUES IN (2) SERVER n3;
	SELECT import_partitioned_table('events', 'history');
	SQL
is( layout('history'),
	':public.flat@n3 :public.new_1@n2 :public.old_1@n2+n3',
	'importing again follows the table and keeps added replicas');
is(sql(q{SELECT distribution FROM relations WHERE name = 'history'}),
	'random', 'a table not hashed throughout is random');

fails_with(
	$coordinator, q{SELECT import_partitioned_table('whole.orders')},
	'42809',
	qr/"whole.orders" is not a partitioned table/,
	'a plain table');
fails_with(
	$coordinator,
	q{CREATE TABLE here PARTITION OF events FOR VALUES IN (3); SELECT import_partitioned_table('events')},
	'42809',
	qr/partition "public.here" is not a foreign table/,
	'a local partition');

# Sizes
is(sql(q{SELECT refresh_sizes('orders')}), 12, 'every shard is measured');
is( sql(q{SELECT bytes, row_count FROM shards WHERE path = 'public.orders_0'}),
	$n1->safe_psql(
		'postgres', q{SELECT pg_table_size('orders_0'), count(*) FROM orders_0}
	),
	'as its node sees it');
my (undef, $stdout, $stderr) =
  $coordinator->psql('postgres', q{SELECT refresh_sizes('ints')});
like(
	$stdout . $stderr,
	qr/\A0.*could not measure 2 of the shards of relation "ints"/s,
	'missing tables are pointed out');
fails_with($coordinator, q{SELECT refresh_sizes('nothing')},
	'42P01', qr/"nothing"/, 'an unknown relation');
fails_with(
	$coordinator,
	q{BEGIN; UPDATE shards SET path = NULL; SELECT refresh_sizes('regions')},
	'55000',
	qr/shard 0 of relation "regions" has no path/,
	'no path');

# Probes
sub check
{
	my ($options) = @_;
	$options //= '';
	my $probed = sql(
		qq{SELECT string_agg(state || CASE WHEN error IS NULL AND latency > '0' THEN '' ELSE '!' END, ' ')
		FROM check_nodes('{$options}')});
	my $recorded =
	  sql(q{SELECT string_agg(state, ' ' ORDER BY node_id) FROM nodes});
	return $probed =~ tr/!//dr eq $recorded
	  ? $probed
	  : "$probed, but recorded $recorded";
}

is(check(), 'active active active', 'all nodes answer');
$n1->stop;
freeze($n2);
is( check('"connect_timeout": "2s"'),
	'down! down! active',
	'stopped and frozen nodes are down');
thaw();
is(check(), 'down! active active', 'a node that answers again is active');
sql(q{SELECT set_node_state('n1', 'active')});
(undef, $stdout, $stderr) =
  $coordinator->psql('postgres', q{SELECT refresh_sizes('customers')});
like(
	$stdout . $stderr,
	qr/\A12.*WARNING:  node "n1" failed/s,
	'sizes come from the other replicas');
sql(q{SELECT set_node_state('n1', 'draining'), set_node_state('n2', 'blacklisted')}
);
is( check(),
	'draining! blacklisted active',
	"an operator's state outlasts a failure");
$n1->start;
is(check(), 'draining blacklisted active', 'and a recovery');
is( sql(q{BEGIN; SELECT FROM add_node('plain'); SELECT state, error FROM check_nodes() WHERE node = 'plain'}
	),
	'active|node has no server',
	'a node with no server is left alone');
is( sql(q{BEGIN; SELECT FROM add_node('orphan', server => 'dropped');
		SELECT state, error FROM check_nodes() WHERE node = 'orphan'}),
	'active|server "dropped" does not exist',
	'and so is one whose server is gone');
sql(q{UPDATE nodes SET state = 'active'});

# A node that answers, if only with an error, is left as it is.
$n1->safe_psql('postgres',
	'CREATE ROLE plain LOGIN; REVOKE SELECT ON pg_stat_wal_receiver FROM PUBLIC'
);
$n2->stop;
is( sql(q{BEGIN; ALTER USER MAPPING FOR CURRENT_USER SERVER n1 OPTIONS (user 'plain');
		SELECT string_agg(state || ':' || (error ~ 'permission denied'), ' ') FROM check_nodes()}
	),
	'active:true down:false',
	"one node's error does not hide another's failure");
$n2->start;

# A standby as a replica
my $standby = start_standby('standby', $n1);
add_server($coordinator, $standby);
sql(<<~'SQL');
	SELECT add_node('standby', server => 'standby') AS id \gset
	INSERT INTO replicas SELECT relation_id, shard_id, :id FROM replicas WHERE node_id = 1;
	SQL

sub readers
{
	return sql(<<~"SQL");
		SELECT sum(n), string_agg(DISTINCT node, ' ') FROM run(
			\$\$SELECT count(*), current_setting('cluster_name') FROM {orders}\$\$, '{$_[0]}') AS part(n int, node text)
		SQL
}

my $lags =
  q{SELECT FROM check_nodes(); SELECT string_agg(name || '=' || (lag > '1ms'), ' ') FROM nodes};
$n1->safe_psql('postgres', 'CREATE TABLE replayed ()');
ok( $coordinator->poll_query_until(
		'postgres',
		q{SELECT lag = '0' FROM check_nodes() WHERE node = 'standby'}),
	'a standby that has replayed everything has no lag');
is(readers('"max_lag": "1ms"'), '36000|n1 n2 n3 standby', 'and serves buckets');

$standby->safe_psql('postgres', 'SELECT pg_wal_replay_pause()');
$n1->safe_psql('postgres', 'CREATE TABLE pending ()');
$n1->wait_for_catchup($standby, 'flush', $n1->lsn('flush'));
is(sql($lags), 'standby=true', 'a standby that is behind has its lag recorded');
is(readers('"max_lag": "1ms"'), '36000|n1 n2 n3', 'max_lag keeps it out');
is( readers('"max_lag": "1h"'),
	'36000|n1 n2 n3 standby',
	'unless that is long enough');

done_testing();
