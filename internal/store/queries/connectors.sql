-- name: InsertConnector :one
INSERT INTO connectors (id, tenant_id, name, spec, source) VALUES ($1, $2, $3, $4, $5) RETURNING *;

-- name: ConnectorWithTenant :one
SELECT sqlc.embed(c), sqlc.embed(t) FROM connectors c JOIN tenants t ON t.id = c.tenant_id WHERE c.id = $1;

-- name: ConnectorByName :one
SELECT * FROM connectors WHERE tenant_id = $1 AND name = $2;

-- name: ListConnectors :many
SELECT * FROM connectors WHERE tenant_id = @tenant_id AND name > @after ORDER BY name LIMIT @row_limit;

-- name: TenantConnectors :many
SELECT id, name, generation, reason FROM connectors WHERE tenant_id = $1 ORDER BY name;

-- name: SetDesired :one
UPDATE connectors SET desired = $2, generation = generation + (desired <> $2)::int
WHERE id = $1 AND desired <> 'deleted' RETURNING *;

-- name: RequestConnectorDeletion :many
-- RequestConnectorDeletion marks one connector, or all of a tenant's. Asking again can only widen the deletion.
UPDATE connectors SET desired = 'deleted', state = 'deleting', reason = 'Its slot and publication are being dropped.',
    delete_topics = delete_topics OR @delete_topics, abandon_source = abandon_source OR @abandon_source, generation = generation + 1
WHERE tenant_id = @tenant_id AND name = coalesce(sqlc.narg(name), name) RETURNING *;

-- name: SetConnectorState :exec
UPDATE connectors SET state = $3, reason = $4 WHERE id = $1 AND generation = $2;

-- name: FinishConnector :exec
UPDATE connectors SET reached_generation = generation, state = $3, reason = $4 WHERE id = $1 AND generation = $2;

-- name: FinishResume :exec
-- FinishResume leaves alone a state that a worker has reported.
UPDATE connectors SET reached_generation = generation,
    state = CASE state WHEN 'paused' THEN 'retrying' ELSE state END,
    reason = CASE state WHEN 'paused' THEN 'It is resumed, and waits for a worker.' ELSE reason END
WHERE id = $1 AND generation = $2;

-- name: MarkProvisioned :exec
WITH used AS (UPDATE topics SET used = true WHERE connector_id = $1)
UPDATE connectors SET provisioned = true, reported_at = now() WHERE id = $1;

-- name: DeleteConnector :exec
DELETE FROM connectors WHERE id = $1 AND generation = $2 AND desired = 'deleted';

-- name: LaggingConnectors :many
SELECT id, generation FROM connectors WHERE reached_generation < generation;
