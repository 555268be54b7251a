-- What the page takes from an engine.
CREATE EXTENSION scheduler;
\cd test/manual
\set explain `cat explain.txt`
SELECT scheduler.add_node('n1', node_id => 1);
SELECT E'TabletId,BackendId\n' || string_agg(i || ',1', E'\n') AS orders_tablets,
       E'TabletId,BackendId\n' || string_agg(i + 16 || ',1', E'\n') AS lineitem_tablets
FROM generate_series(1, 16) i \gset
