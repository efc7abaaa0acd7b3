-- name: InsertConnector :one
INSERT INTO connectors (id, tenant_id, name, spec, source, suspended, namespace, connect, desired) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) RETURNING *;

-- name: ConnectorWithTenant :one
SELECT sqlc.embed(c), sqlc.embed(t) FROM connectors c JOIN tenants t ON t.id = c.tenant_id WHERE c.id = $1;

-- name: ConnectorByName :one
SELECT * FROM connectors WHERE tenant_id = $1 AND name = $2;

-- name: ListConnectors :many
SELECT * FROM connectors WHERE tenant_id = @tenant_id AND name > @after ORDER BY name LIMIT @row_limit;

-- name: TenantConnectors :many
SELECT id, name, (spec->'source')::jsonb AS source, epoch, state, reason, bytes_written, events_written FROM connectors WHERE tenant_id = $1 ORDER BY name;

-- name: SetDesired :one
UPDATE connectors SET desired = $2, generation = CASE WHEN desired = $2 THEN generation ELSE next_serial(generation) END,
    connect = CASE WHEN $2 = 'running' THEN nullif(connect, 'null') - 'stopped' ELSE connect END
WHERE id = $1 AND desired <> 'deleted' RETURNING *;

-- name: RequestConnectorDeletion :many
-- RequestConnectorDeletion marks one connector, or all of a tenant's. Asking again can only widen the deletion.
UPDATE connectors SET desired = 'deleted', state = 'deleting', reason = 'Its slot and publication are being dropped.', row_data = '',
    delete_topics = delete_topics OR @delete_topics, abandon_source = abandon_source OR @abandon_source, generation = next_serial(generation)
WHERE tenant_id = @tenant_id AND name = coalesce(sqlc.narg(name), name) RETURNING *;

-- name: SetConnectorState :exec
-- SetConnectorState leaves the state of one that may be streaming to its worker.
UPDATE connectors SET holdup = $4, state = CASE WHEN runnable THEN state ELSE $3 END, reason = CASE WHEN runnable THEN reason ELSE $4 END,
    row_data = CASE WHEN runnable THEN row_data ELSE '' END
WHERE id = $1 AND generation = $2;

-- name: FinishConnector :exec
UPDATE connectors SET reached_generation = generation, state = $3, reason = $4, row_data = '', holdup = '' WHERE id = $1 AND generation = $2;

-- name: FinishResume :exec
-- FinishResume leaves alone the state of a stream that never stopped.
UPDATE connectors SET reached_generation = generation, holdup = '',
    state = CASE WHEN worker_id IS NULL AND state <> 'provisioning' THEN 'retrying' ELSE state END,
    reason = CASE WHEN worker_id IS NULL AND state <> 'provisioning' THEN 'It waits for a worker.' ELSE reason END
WHERE id = $1 AND generation = $2;

-- name: LockConnector :one
SELECT * FROM connectors WHERE id = $1 FOR NO KEY UPDATE;

-- name: ChangeSpec :one
UPDATE connectors SET spec = @spec, source = @source, spec_revision = next_serial(generation), denial = '{}', outdated = true, reselect = false, held = held OR @hold::boolean AND provisioned,
    state = CASE WHEN runnable AND @hold::boolean THEN 'provisioning' ELSE state END,
    reason = CASE WHEN runnable AND @hold::boolean THEN '' ELSE reason END, generation = next_serial(generation)
WHERE id = @id RETURNING *;

-- name: SetConnect :exec
UPDATE connectors SET connect = $2 WHERE id = $1;

-- name: SetStopped :exec
UPDATE connectors SET connect = coalesce(nullif(connect, 'null'), '{}') || jsonb_build_object('stopped', @stopped::boolean) WHERE id = @id;

-- name: MarkFinished :execrows
UPDATE connectors SET finished = true, tables = $3, copy = NULL, slot = '{}', generation = next_serial(generation)
WHERE id = $1 AND layout_revision = $2 AND runnable;

-- name: PassBar :execrows
UPDATE connectors SET generation = next_serial(generation),
    reached_generation = CASE WHEN reached_generation = generation THEN next_serial(generation) ELSE reached_generation END
WHERE id = $1 AND generation = $2 AND runnable;

-- name: ConnectorIDs :many
SELECT id FROM connectors;

-- name: DeleteConnector :exec
-- DeleteConnector keeps the count of what it has written.
WITH gone AS (
    DELETE FROM connectors WHERE connectors.id = $1 AND connectors.generation = $2 AND desired = 'deleted'
    RETURNING tenant_id, name, bytes_written, events_written
)
INSERT INTO deleted_usage (tenant_id, connector_name, bytes_written, events_written) SELECT * FROM gone WHERE gone.events_written > 0
ON CONFLICT (tenant_id, connector_name) DO UPDATE SET deleted_at = now(),
    bytes_written = deleted_usage.bytes_written + excluded.bytes_written, events_written = deleted_usage.events_written + excluded.events_written;

-- name: LaggingConnectors :many
SELECT id, generation FROM connectors WHERE reached_generation < generation;

-- name: SuspendConnectors :many
UPDATE connectors SET suspended = $2, generation = next_serial(generation) WHERE tenant_id = $1 AND desired <> 'deleted' AND suspended <> $2 RETURNING *;

-- name: MarkGap :one
-- MarkGap finds no row if the gap is known, is about to be explained better, or belongs to an earlier epoch.
UPDATE connectors SET gap = $3, generation = next_serial(generation)
WHERE id = $1 AND epoch = $2 AND gap = '' AND drop_reason = '' AND NOT finished AND desired <> 'deleted' RETURNING *;

-- name: BeginAnew :one
UPDATE connectors SET epoch = next_serial(epoch), attached = $2, spec = $3, rebuild = true, provisioned = false, desired = 'running', generation = next_serial(generation),
    gap = '', drop_reason = '', state = 'provisioning', reason = '', row_data = '', slot = '{}', watch = '{}', copy = NULL,
    finished = false, held = false, reselect = false, holdup = '', tables = NULL, last_notice = 0
WHERE id = $1 RETURNING *;

-- name: FinishClearing :exec
UPDATE connectors SET rebuild = false, slot = '{}', watch = '{}' WHERE id = $1 AND generation = $2;

-- name: TakeUnannounced :many
-- TakeUnannounced returns the connectors that have become blocked or throttled, or have recovered, and notes that as told.
UPDATE connectors c SET announced = CASE WHEN c.state IN ('blocked', 'throttled') THEN c.state ELSE '' END
FROM tenants t
WHERE t.id = c.tenant_id AND c.gap = '' AND c.desired = 'running' AND NOT c.suspended AND
    (c.reached_generation = c.generation OR NOT c.provisioned OR c.outdated OR c.reselect)
    AND (c.state IN ('blocked', 'throttled') AND c.announced <> c.state OR c.state IN ('streaming', 'snapshotting') AND c.announced <> '')
RETURNING c.tenant_id, t.name AS tenant_name, c.name, c.state, c.reason;
