-- name: PutPlan :exec
INSERT INTO plans (name, limits) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET limits = excluded.limits;

-- name: InsertPlan :execrows
INSERT INTO plans (name, limits) VALUES ($1, $2) ON CONFLICT DO NOTHING;

-- name: ApplyPlan :many
UPDATE tenants SET plan_limits = $2, generation = generation + 1 WHERE plan = $1 AND plan_limits <> $2 RETURNING *;

-- name: Plan :one
-- Plan keeps the plan as it is until the transaction ends.
SELECT * FROM plans WHERE name = $1 FOR SHARE;

-- name: LockPlan :one
SELECT * FROM plans WHERE name = $1 FOR NO KEY UPDATE;

-- name: ListPlans :many
SELECT * FROM plans WHERE name > @after ORDER BY name LIMIT @row_limit;

-- name: DeletePlan :one
DELETE FROM plans WHERE name = $1 RETURNING *;
