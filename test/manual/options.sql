\ir assign.sql
