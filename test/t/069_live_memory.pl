# The service's process stays near the limit on the memory of live queries.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use LiveTest qw(start_server sql error_of service_pid);

plan skip_all => 'memory cannot be measured here'
  if $ENV{SANITIZE} || !-e '/proc/self/status';

start_server();

sub megabytes
{
	my $status = slurp_file('/proc/' . service_pid() . '/status');
	return ($status =~ /RssAnon:\s*(\d+)/)[0] / 1024;
}

# A sender's addresses take 23 MB, and several times that while they are made.
sql(q{SELECT submit('{"fragments": [
		{"id": 0, "bucket_count": 100000, "root":
			{"op": "join", "type": "inner", "distribution": "bucket_shuffle", "inputs": [
				{"op": "scan", "splits": [{"path": "probe", "bucket": 0}]},
				{"op": "exchange", "type": "bucket_shuffle", "from": [1]}]}},
		{"id": 1, "root": {"op": "scan", "splits": [{"path": "build", "hosts": ["n1"]}]}}]}')
	FROM generate_series(1, 9)});

sub take_senders
{
	my ($count) = @_;
	return sql(
		"SELECT sum(jsonb_array_length(outputs))
		FROM generate_series(1, $count) i, take('n1', 1 + 0 * i)");
}

is(take_senders(6), 600_000, 'addresses are made while there is room');
like(
	error_of(
		q{SELECT count(submit(plan, jsonb_build_object('seed', i)))
		FROM generate_series(1, 70) i, jsonb_build_object('fragments', ARRAY[jsonb_build_object(
			'id', 0, 'payload', repeat('x', 16000000), 'root', '{"op": "scan", "open": true}'::jsonb)]) plan}
	),
	qr/at most 1024 MB/,
	'plans fill the memory for live queries');
cmp_ok(megabytes(), '<', 1.1 * 1024, 'and the addresses give way to them');
is(take_senders(3), 300_000, 'addresses are still made at the limit');
cmp_ok(megabytes(), '<', 1.1 * 1024, 'and do not pile up');

done_testing();
