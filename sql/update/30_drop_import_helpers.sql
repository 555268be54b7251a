--
-- The importers' internal functions that go, or return more.
--

DROP FUNCTION scheduler._has_relation, scheduler._shard_count, scheduler._settle_scan;
CALL scheduler._retire('_read_nodes');
CALL scheduler._retire('_read_tablets');

