\ir two_nodes.sql
