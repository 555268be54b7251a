INSERT INTO scheduler._heirs VALUES ('run_plan', 'run');
