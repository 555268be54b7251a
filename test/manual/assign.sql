CREATE EXTENSION scheduler;
SELECT scheduler.add_node('n' || i) FROM generate_series(1, 3) i;
SELECT scheduler.add_relation('orders', buckets => 6, replicas => 2);
SELECT scheduler.add_relation('lineitem', colocate_with => 'orders');
