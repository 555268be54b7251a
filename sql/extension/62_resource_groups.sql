--
-- Resource groups.  A query reads its group's row whatever its role may read.
--

CREATE TABLE scheduler.resource_groups (
	name text COLLATE "C" PRIMARY KEY CHECK (octet_length(name) BETWEEN 1 AND 63),
	weight double precision NOT NULL DEFAULT 1 CHECK (weight BETWEEN 0.001 AND 1000000),
	max_running integer CHECK (max_running >= 0),
	max_queued integer CHECK (max_queued >= 0),
	role text
);
SELECT pg_catalog.pg_extension_config_dump('scheduler.resource_groups', '');

COMMENT ON TABLE scheduler.resource_groups IS 'the groups of live queries that need more than the defaults';
COMMENT ON COLUMN scheduler.resource_groups.name IS 'what the option resource_group calls it; by default a query is in the group named like its role';
COMMENT ON COLUMN scheduler.resource_groups.weight IS 'its share of a node''s time, relative to other groups';
COMMENT ON COLUMN scheduler.resource_groups.max_running IS 'past this many queries, more are queued';
COMMENT ON COLUMN scheduler.resource_groups.max_queued IS 'past this many queued queries, more are refused';
COMMENT ON COLUMN scheduler.resource_groups.role IS 'if set, only members of this role may use the group';

CREATE TRIGGER announce_change AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON scheduler.resource_groups
	EXECUTE FUNCTION scheduler._announce_node_change();
COMMENT ON TRIGGER announce_change ON scheduler.resource_groups IS 'lets queued queries start when a limit is raised';
ALTER TABLE scheduler.resource_groups ENABLE ALWAYS TRIGGER announce_change;
