-- name: SourceObject :one
SELECT name FROM source_objects WHERE connector_id = $1 AND kind = $2;

-- name: EnterSourceObject :exec
INSERT INTO source_objects (connector_id, kind, name) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING;

-- name: ForgetSourceObject :exec
DELETE FROM source_objects WHERE connector_id = $1 AND kind = $2;

-- name: AssignTopic :batchexec
-- AssignTopic adds a topic to the map, or gives a kept one to a new connector.
INSERT INTO topics (name, tenant_id, connector_id, table_oid, table_schema, table_name, partitions, compact)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
ON CONFLICT (name) DO UPDATE SET connector_id = excluded.connector_id, table_oid = excluded.table_oid;

-- name: TenantTopics :many
SELECT * FROM topics WHERE tenant_id = $1 ORDER BY name;

-- name: ConnectorTopics :many
SELECT * FROM topics WHERE connector_id = ANY(@connector_ids::text[]) ORDER BY name;

-- name: ClaimTopics :exec
UPDATE topics SET claimed = true WHERE name = ANY(@names::text[]);

-- name: ForgetTopics :exec
DELETE FROM topics WHERE name = ANY(@names::text[]);
