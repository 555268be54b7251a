-- The same tables in the schemas "whole" and "sharded"; the shards are in "stored".

CREATE TYPE mood AS ENUM ('sad', 'calm', 'glad');
CREATE DOMAIN years AS integer CHECK (VALUE > 0);
CREATE SCHEMA whole;
CREATE SCHEMA sharded;
CREATE SCHEMA stored;

CREATE TABLE whole.orders AS
SELECT i::bigint AS id, nullif(i % 40, 0) AS customer_id, i % 5 AS status, (i % 97 / 4.0)::numeric(8, 2) AS total,
	   md5(i::text) AS note, date '2020-01-01' + i % 3 AS placed
FROM generate_series(1, 1000) i;
CREATE TABLE whole.customers AS
SELECT i::bigint AS customer_id, 'c' || i AS name, (enum_range(NULL::mood))[i % 4] AS mood, (i + 10)::years AS age
FROM generate_series(1, 50) i;
CREATE TABLE whole.events AS SELECT i AS id, date '2020-01-01' + i AS day, i % 3 AS kind FROM generate_series(0, 59) i;
CREATE TABLE whole.regions (region_id integer PRIMARY KEY, region text);
INSERT INTO whole.regions SELECT i, 'region ' || i FROM generate_series(0, 4) i;

CREATE TABLE sharded.regions (LIKE whole.regions INCLUDING ALL);
INSERT INTO sharded.regions TABLE whole.regions;

SELECT format('CREATE TABLE %s.%s (gone integer, LIKE whole.%2$s) PARTITION BY %s', s, t, key),
	   format('ALTER TABLE %s.%s DROP gone', s, t)
FROM unnest('{stored, sharded}'::text[]) s,
	 (VALUES ('orders', 'HASH (customer_id)'), ('customers', 'HASH (customer_id)'), ('events', 'RANGE (day)')) v(t, key)
\gexec
SELECT format('CREATE TABLE %s.events_%s PARTITION OF %1$s.events FOR VALUES FROM (%3$L) TO (%L) PARTITION BY HASH (id)',
			  s, m, make_date(2020, m, 1), make_date(2020, m + 1, 1))
FROM unnest('{stored, sharded}'::text[]) s, generate_series(1, 2) m
\gexec
SELECT format('CREATE TABLE stored.%s_%s PARTITION OF stored.%1$s %3$s', t, b, bound),
	   format('CREATE FOREIGN TABLE sharded.%s_%s PARTITION OF sharded.%1$s %3$s SERVER n%s OPTIONS (schema_name ''stored'')',
			  t, b, bound, b % 3 + 1)
FROM (VALUES ('orders', 4), ('customers', 4), ('events_1', 2), ('events_2', 2)) v(t, modulus),
	 generate_series(0, modulus - 1) b, format('FOR VALUES WITH (MODULUS %s, REMAINDER %s)', modulus, b) bound
\gexec
SELECT format('INSERT INTO stored.%s TABLE whole.%1$s', t) FROM unnest('{orders, customers, events}'::text[]) t
\gexec

-- The nodes know one column by another name.
ALTER TABLE stored.customers RENAME name TO "Full Name";
SELECT format('ALTER FOREIGN TABLE sharded.customers_%s ALTER name OPTIONS (column_name ''Full Name'')', b)
FROM generate_series(0, 3) b
\gexec

SELECT scheduler.import_partitioned_table(t) FROM unnest('{sharded.orders, sharded.customers, sharded.events}'::regclass[]) t;
ANALYZE sharded.orders, sharded.customers, sharded.events, sharded.regions;
