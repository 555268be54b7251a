CALL scheduler._add_result_column('scheduler.take', 'task', 'jsonb');
CALL scheduler._add_result_column('scheduler._list_queries', 'resource_group', 'text');
CALL scheduler._add_result_column('scheduler._list_nodes', 'problem', 'text');

INSERT INTO scheduler._heirs VALUES ('finish_lease', 'report_lease'), ('report_lost_input', 'report_lease');
