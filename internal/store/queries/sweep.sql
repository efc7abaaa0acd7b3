-- name: ClaimSweeps :many
UPDATE tenants SET sweep_claim = now() + @claim::interval WHERE id IN (
    SELECT id FROM tenants t WHERE sweep_claim <= now() AND EXISTS (SELECT FROM connectors WHERE tenant_id = t.id)
    FOR NO KEY UPDATE SKIP LOCKED)
RETURNING *;

-- name: ReleaseSweep :exec
UPDATE tenants SET sweep_claim = 'epoch' WHERE id = $1;

-- name: ConnectorsToSweep :many
-- ConnectorsToSweep returns the connectors that have a slot, or a position in their source's log. It leaves out those
-- whose slot is about to be dropped.
SELECT c.* FROM connector_details c LEFT JOIN source_objects o ON o.connector_id = c.id AND o.kind = 'slot'
WHERE c.tenant_id = $1 AND c.phase NOT IN ('deleting', 'finished') AND c.drop_reason = '' AND NOT c.rebuild
    AND (o.name IS NOT NULL OR c.provisioned AND c.gap = '');
