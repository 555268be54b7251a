--
-- Columns that tie the catalog to PostgreSQL's own standbys and tables.
--

-- No foreign key: pg_dump warns of a table that refers to itself.
ALTER TABLE scheduler.nodes ADD standby_of bigint;

ALTER TABLE scheduler.relations ADD source_table regclass, ADD hash_key text[];

COMMENT ON COLUMN scheduler.nodes.standby_of IS 'the id of the node that this one physically replicates';
COMMENT ON COLUMN scheduler.relations.source_table IS 'the partitioned table that the relation describes';
COMMENT ON COLUMN scheduler.relations.hash_key IS 'the columns of the hash key, where known';

