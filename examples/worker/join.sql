-- The plan that join.c runs: it joins two lists of files, whose lines start with
-- a key and a tab.  The workers exchange rows through files in "folder".
--
--   SELECT scheduler.submit(file_join('{/data/a1,/data/a2}', '{/data/b}', '/tmp'),
--       '{"retry_policy": "task"}') AS query \gset
--   SELECT scheduler.wait_query(:'query');
--   SELECT (output ->> 'files') || 0 AS result_file FROM scheduler.query_attempts
--   WHERE query_id = :'query' AND fragment_id = 0 AND outcome = 'accepted';

CREATE FUNCTION file_scan(paths text[]) RETURNS jsonb
RETURN jsonb_build_object('op', 'scan',
    'splits', ARRAY(SELECT jsonb_build_object('path', path) FROM unnest(paths) path));

CREATE FUNCTION file_join(probe text[], build text[], folder text) RETURNS jsonb
BEGIN ATOMIC
    SELECT jsonb_build_object('fragments', jsonb_agg(jsonb_build_object(
        'id', id, 'root', root, 'payload', payload || jsonb_build_object('folder', folder))))
    FROM (VALUES
        (0, '{"op": "exchange", "id": 1, "type": "gather", "from": [1]}', jsonb '{}'),
        (1, '{"op": "join", "distribution": "partitioned", "inputs": [
                {"op": "exchange", "id": 2, "type": "hash", "from": [2]},
                {"op": "exchange", "id": 3, "type": "hash", "from": [3]}]}', '{"build": 3}'),
        (2, file_scan(probe), '{}'),
        (3, file_scan(build), '{}')) f (id, root, payload);
END;
