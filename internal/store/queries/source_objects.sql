-- name: SourceObject :one
SELECT name FROM source_objects WHERE connector_id = $1 AND kind = $2;

-- name: HasSourceObjects :one
SELECT EXISTS (SELECT FROM source_objects WHERE connector_id = $1);

-- name: EnterSourceObject :exec
INSERT INTO source_objects (connector_id, kind, name) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING;

-- name: ForgetSourceObject :exec
DELETE FROM source_objects WHERE connector_id = $1 AND kind = $2;

-- name: RecordedSlots :many
-- RecordedSlots returns those of the names that are slots of some connector's.
SELECT name FROM source_objects WHERE kind = 'slot' AND name = ANY(@names::text[]);
