-- name: InsertTenant :one
INSERT INTO tenants (id, name, overrides, reader_password, writer_password) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (name) DO NOTHING RETURNING *;

-- name: InsertAPIKey :exec
INSERT INTO api_keys (hash, tenant_id) VALUES ($1, $2);

-- name: TenantOfAPIKey :one
SELECT tenant_id FROM api_keys WHERE hash = $1;

-- name: DeleteAPIKeys :exec
DELETE FROM api_keys WHERE tenant_id = $1;

-- name: Tenant :one
SELECT * FROM tenants WHERE id = $1;

-- name: TenantByName :one
SELECT * FROM tenants WHERE name = $1;

-- name: LockTenant :one
-- LockTenant serialises whatever counts against the tenant's limits, and its deletion.
SELECT * FROM tenants WHERE id = $1 FOR NO KEY UPDATE;

-- name: ListTenants :many
SELECT * FROM tenants WHERE name > @after ORDER BY name LIMIT @row_limit;

-- name: MergeTenantOverrides :one
UPDATE tenants SET overrides = overrides || @overrides, generation = generation + 1 WHERE id = @id RETURNING *;

-- name: RequestTenantDeletion :one
UPDATE tenants SET state = 'deleting', reason = '', generation = generation + 1 WHERE id = $1 RETURNING *;

-- name: SetTenantReason :exec
UPDATE tenants SET reason = $3 WHERE id = $1 AND generation = $2;

-- name: FinishTenant :exec
UPDATE tenants SET reached_generation = $2, reason = '', state = CASE state WHEN 'provisioning' THEN 'active' ELSE state END
WHERE id = $1 AND reached_generation < $2;

-- name: DeleteTenant :exec
DELETE FROM tenants WHERE id = $1 AND state = 'deleting';

-- name: LaggingTenants :many
SELECT id, generation FROM tenants WHERE reached_generation < generation;
