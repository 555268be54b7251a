CREATE EXTENSION scheduler;
SELECT scheduler.add_node('n1');
