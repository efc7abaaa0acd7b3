-- name: NumberOrder :one
UPDATE connectors SET last_order = next_serial(last_order), copy_order = CASE WHEN @copies::boolean THEN next_serial(last_order) ELSE copy_order END WHERE id = @id RETURNING *;

-- name: InsertOrder :exec
INSERT INTO orders (connector_id, serial, body) VALUES ($1, $2, $3);

-- name: Orders :many
SELECT body FROM orders WHERE connector_id = $1 ORDER BY serial;

-- name: CountOrders :one
SELECT count(*) FROM orders WHERE connector_id = $1;

-- name: DeleteTakenOrders :exec
DELETE FROM orders WHERE connector_id = $1 AND serial <= $2;

-- name: VoidOrders :exec
-- VoidOrders is for a connector whose checkpoint will take no more of them.
WITH deleted AS (
    DELETE FROM orders WHERE orders.connector_id = @id::text
), ended AS (
    UPDATE verifications SET finished_at = now() WHERE verifications.connector_id = @id::text AND finished_at IS NULL
)
UPDATE connectors SET taken_order = last_order WHERE connectors.id = @id::text;

-- name: SetLastNotice :exec
UPDATE connectors SET last_notice = $2 WHERE id = $1;

-- name: InsertVerification :one
INSERT INTO verifications (connector_id, id, repair) VALUES ($1, $2, $3) RETURNING *;

-- name: FinishVerification :exec
UPDATE verifications SET result = $3, finished_at = now() WHERE connector_id = $1 AND id = $2;

-- name: Verifications :many
SELECT * FROM verifications WHERE connector_id = $1 ORDER BY created_at DESC;

-- name: DeleteVerification :exec
DELETE FROM verifications WHERE connector_id = $1 AND id = $2;
