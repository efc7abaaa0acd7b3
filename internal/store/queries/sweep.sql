-- name: ClaimSweeps :many
UPDATE tenants SET sweep_claim = now() + @claim::interval WHERE id IN (
    SELECT id FROM tenants t WHERE sweep_claim <= now() AND EXISTS (SELECT FROM connectors WHERE tenant_id = t.id) FOR NO KEY UPDATE SKIP LOCKED)
RETURNING *;

-- name: ReleaseSweep :exec
UPDATE tenants SET sweep_claim = 'epoch' WHERE id = $1;

-- name: ConnectorsWithSlots :many
SELECT c.* FROM connectors c JOIN source_objects o ON o.connector_id = c.id AND o.kind = 'slot'
WHERE c.tenant_id = $1 AND c.desired <> 'deleted' AND c.drop_reason = '' AND NOT c.rebuild AND NOT c.finished;

-- name: SaveWatch :one
-- SaveWatch finds no row if the connector has been changed since the sweep read it.
UPDATE connectors SET watch = @watch, slot = CASE WHEN @measured::boolean THEN @slot ELSE slot END,
    drop_reason = @drop_reason, generation = CASE WHEN @drop_reason = '' THEN generation ELSE next_serial(generation) END
WHERE id = @id AND generation = @generation RETURNING generation;

-- name: FinishSlotDrop :execrows
UPDATE connectors SET gap = CASE gap WHEN '' THEN @gap ELSE gap END, drop_reason = '', slot = '{}', watch = '{}'
WHERE id = @id AND epoch = @epoch AND drop_reason <> '';
