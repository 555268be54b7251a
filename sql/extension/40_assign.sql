
-- Placement without a plan

CREATE OR REPLACE FUNCTION assign(relation text, options jsonb DEFAULT '{}')
RETURNS TABLE (relation text, shard_id bigint, bucket integer, path text,
               bytes bigint, node_id bigint, node text, host text,
               port integer)
AS 'MODULE_PATHNAME', 'scheduler_assign'
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED;

COMMENT ON FUNCTION assign(text, jsonb) IS
    'the node that should read each shard of a relation';

CREATE OR REPLACE FUNCTION assign_colocated(relations text[], options jsonb DEFAULT '{}')
RETURNS TABLE (relation text, shard_id bigint, bucket integer, path text,
               bytes bigint, node_id bigint, node text, host text,
               port integer)
AS 'MODULE_PATHNAME', 'scheduler_assign_colocated'
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED;

COMMENT ON FUNCTION assign_colocated(text[], jsonb) IS
    'the node that should read each shard, with each bucket on one node';

CREATE OR REPLACE FUNCTION assign_items(keys text[], weights bigint[] DEFAULT NULL,
                             options jsonb DEFAULT '{}')
RETURNS TABLE (key text, weight bigint, node_id bigint, node text)
AS 'MODULE_PATHNAME', 'scheduler_assign_items'
LANGUAGE c STABLE PARALLEL RESTRICTED;

COMMENT ON FUNCTION assign_items(text[], bigint[], jsonb) IS
    'a node for each item of work that any node can do';

CREATE OR REPLACE FUNCTION route(relation text, bucket integer, options jsonb DEFAULT '{}')
RETURNS TABLE (node_id bigint, node text, host text, port integer, path text)
AS 'MODULE_PATHNAME', 'scheduler_route'
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 1;

COMMENT ON FUNCTION route(text, integer, jsonb) IS
    'where to send a read of one bucket';
