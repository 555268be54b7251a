-- failure_impact() gains the column unwritable_shards.

CALL scheduler._add_result_column('scheduler.failure_impact', 'unwritable_shards', 'bigint');
