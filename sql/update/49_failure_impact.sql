-- failure_impact() gains the column unwritable_shards.

CALL scheduler._retire('failure_impact');
