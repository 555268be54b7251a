\ir import.sql
