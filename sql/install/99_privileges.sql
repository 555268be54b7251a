--
-- What the functions of 0.1.0 deny to PUBLIC.  An update must not repeat this,
-- or it would take back what an administrator has granted since.
--

REVOKE ALL ON FUNCTION scheduler._check_nodes, scheduler._check_relations, scheduler._check_shards
	FROM PUBLIC;
REVOKE ALL ON FUNCTION scheduler._stamp, scheduler.repair_cache FROM PUBLIC;
REVOKE ALL ON FUNCTION scheduler.submit, scheduler.submit_items, scheduler.add_splits,
	scheduler.no_more_splits, scheduler.cancel_query, scheduler.take, scheduler.report_lease,
	scheduler.report_leases FROM PUBLIC;
