-- name: insertConnector :exec
WITH inserted AS (
    INSERT INTO connectors (id, tenant_id, name, spec, source, suspended, namespace, connect, desired, phase)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
    RETURNING id, tenant_id
), status AS (
    INSERT INTO connector_status (connector_id) SELECT inserted.id FROM inserted
)
INSERT INTO leases (kind, id, tenant_id) SELECT 'connector', inserted.id, inserted.tenant_id FROM inserted;

-- name: connectorByID :one
SELECT * FROM connector_details WHERE id = $1;

-- name: ConnectorWithTenant :one
SELECT sqlc.embed(c), sqlc.embed(t) FROM connector_details c JOIN tenants t ON t.id = c.tenant_id WHERE c.id = $1;

-- name: ConnectorByName :one
SELECT * FROM connector_details WHERE tenant_id = $1 AND name = $2;

-- name: ListConnectors :many
SELECT * FROM connector_details WHERE tenant_id = @tenant_id AND name > @after ORDER BY name LIMIT @row_limit;

-- name: TenantConnectors :many
SELECT id, name, (spec->'source')::jsonb AS source, epoch, state, reason, bytes_written, events_written, tables
FROM connector_details WHERE tenant_id = $1 ORDER BY name;

-- name: ConnectorIDs :many
SELECT id FROM connectors;

-- name: LaggingConnectors :many
-- LaggingConnectors returns the connectors whose workflow has yet to carry out the latest request.
SELECT id, generation FROM connectors WHERE reached_generation < generation;

-- name: AwaitedConnectors :many
-- AwaitedConnectors returns the lagging connectors for which a worker has made the request.
SELECT id, generation FROM connectors WHERE reached_generation < generation AND (wanted_topics <> '{}' OR finished);

-- name: StandingConnectors :many
-- StandingConnectors returns the connectors whose checkpoint topic should exist.
SELECT id, tenant_id, epoch FROM connectors WHERE provisioned AND phase NOT IN ('gap', 'deleting');

-- name: LockConnector :one
-- LockConnector keeps the connector, its status and its lease as they are until the transaction ends.
SELECT * FROM connector_details WHERE id = $1 FOR NO KEY UPDATE;

-- name: SetConnect :exec
UPDATE connectors SET connect = $2 WHERE id = $1;

-- name: SetStopped :exec
UPDATE connectors
SET connect = coalesce(nullif(connect, 'null'), '{}') || jsonb_build_object('stopped', @stopped::boolean)
WHERE id = @id;

-- name: DeleteConnector :exec
-- DeleteConnector adds what the connector has written to the usage of the tenant's deleted connectors.
WITH gone AS (
    SELECT d.id, d.tenant_id, d.name, d.bytes_written, d.events_written FROM connector_details d
    WHERE d.id = $1 AND d.generation = $2 AND d.phase = 'deleting' FOR UPDATE
), connector AS (
    DELETE FROM connectors USING gone WHERE connectors.id = gone.id
), lease AS (
    DELETE FROM leases USING gone WHERE leases.kind = 'connector' AND leases.id = gone.id
)
INSERT INTO deleted_usage (tenant_id, connector_name, bytes_written, events_written)
SELECT gone.tenant_id, gone.name, gone.bytes_written, gone.events_written FROM gone WHERE gone.events_written > 0
ON CONFLICT (tenant_id, connector_name) DO UPDATE SET
    deleted_at = now(),
    bytes_written = deleted_usage.bytes_written + excluded.bytes_written,
    events_written = deleted_usage.events_written + excluded.events_written;
