-- name: RequestPurge :exec
INSERT INTO purges (topic, connector_id) VALUES ($1, $2)
ON CONFLICT (topic) DO UPDATE SET connector_id = excluded.connector_id, progress = NULL
WHERE purges.connector_id <> excluded.connector_id;

-- name: Purges :many
SELECT * FROM purges ORDER BY topic;

-- name: PurgedTopics :many
SELECT topic FROM purges WHERE connector_id = ANY(@connector_ids::text[]);

-- name: SetPurgeProgress :exec
UPDATE purges SET progress = $2 WHERE topic = $1;

-- name: DeletePurge :exec
DELETE FROM purges WHERE topic = $1;

-- name: ForgetOldValues :exec
UPDATE topics SET hidden_at = NULL WHERE name = ANY(@names::text[]);
