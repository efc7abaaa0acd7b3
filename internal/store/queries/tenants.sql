-- name: InsertTenant :one
INSERT INTO tenants (id, name, plan, plan_limits, overrides)
VALUES ($1, $2, $3, $4, $5) ON CONFLICT (name) DO NOTHING RETURNING *;

-- name: Tenant :one
SELECT * FROM tenants WHERE id = $1;

-- name: TenantByName :one
SELECT * FROM tenants WHERE name = $1;

-- name: LockTenant :one
-- LockTenant serialises whatever counts against the tenant's limits, and its deletion.
SELECT * FROM tenants WHERE id = $1 FOR NO KEY UPDATE;

-- name: ListTenants :many
SELECT * FROM tenants WHERE name > @after ORDER BY name LIMIT @row_limit;

-- name: ActiveTenants :many
SELECT * FROM tenants WHERE state = 'active';

-- name: ChangeOverrides :one
UPDATE tenants SET overrides = (overrides || @overrides) - coalesce(@reset::text[], '{}'),
    generation = generation + 1 WHERE id = @id RETURNING *;

-- name: UpdateTenant :one
UPDATE tenants SET suspended = $2, plan = $3, plan_limits = $4, group_prefixes = $5, networks = $6, topic_prefixes = $7,
    generation = generation + 1 WHERE id = $1 RETURNING *;

-- name: TouchTenant :one
UPDATE tenants SET generation = generation + 1 WHERE id = $1 RETURNING *;

-- name: TouchSettledTenant :one
-- TouchSettledTenant finds no row if the tenant has been changed since it was seen at that generation.
UPDATE tenants SET generation = generation + 1 WHERE id = $1 AND generation = $2 RETURNING *;

-- name: LockPrefixes :exec
SELECT pg_advisory_xact_lock(hashtext('headgate prefixes'));

-- name: GroupPrefixOwner :one
-- GroupPrefixOwner names another tenant that could use some group whose name begins with prefix.
SELECT t.name FROM tenants t, unnest(t.group_prefixes || (t.name || '.')) held
WHERE t.id <> @id AND (starts_with(held, @prefix::text) OR starts_with(@prefix::text, held)) LIMIT 1;

-- name: TopicPrefixOwner :one
-- TopicPrefixOwner names another tenant that could have a topic which Kafka cannot tell from one whose name begins
-- with prefix.
SELECT t.name FROM tenants t, unnest(t.topic_prefixes || (t.name || '.')) prefixes, translate(prefixes, '.', '_') held,
    translate(@prefix::text, '.', '_') wanted
WHERE t.id <> @id AND (starts_with(held, wanted) OR starts_with(wanted, held)) LIMIT 1;

-- name: RequestTenantDeletion :one
UPDATE tenants SET state = 'deleting', reason = '', generation = generation + 1 WHERE id = $1 RETURNING *;

-- name: SetTenantReason :exec
UPDATE tenants SET reason = $3 WHERE id = $1 AND generation = $2;

-- name: FinishTenant :exec
UPDATE tenants SET reached_generation = $2, reason = '',
    state = CASE state WHEN 'provisioning' THEN 'active' ELSE state END
WHERE id = $1 AND reached_generation < $2;

-- name: DeleteTenant :exec
DELETE FROM tenants WHERE id = $1 AND state = 'deleting';

-- name: LaggingTenants :many
SELECT id, generation FROM tenants WHERE reached_generation < generation;

-- name: TenantsByName :many
SELECT * FROM tenants WHERE name = ANY(@names::text[]);
