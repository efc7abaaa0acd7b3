-- name: numberCommand :one
UPDATE connectors SET
    last_command = next_serial(last_command),
    last_snapshot_command = CASE WHEN @is_snapshot::boolean
        THEN next_serial(last_command) ELSE last_snapshot_command END
WHERE id = @id RETURNING last_command;

-- name: insertCommand :exec
INSERT INTO commands (connector_id, serial, body) VALUES ($1, $2, $3);

-- name: Commands :many
SELECT body FROM commands WHERE connector_id = $1 ORDER BY serial;

-- name: CountCommands :one
SELECT count(*) FROM commands WHERE connector_id = $1;

-- name: DeleteAppliedCommands :exec
DELETE FROM commands WHERE connector_id = $1 AND serial <= $2;

-- name: CancelCommands :exec
-- CancelCommands is for a connector whose checkpoint will take no more commands. The caller has locked it.
WITH deleted AS (
    DELETE FROM commands WHERE commands.connector_id = @id::text
), ended AS (
    UPDATE verifications SET finished_at = now() WHERE verifications.connector_id = @id::text AND finished_at IS NULL
)
UPDATE connector_status s SET applied_command = c.last_command FROM connectors c
WHERE c.id = @id::text AND s.connector_id = c.id;

-- name: InsertVerification :one
INSERT INTO verifications (connector_id, id, repair) VALUES ($1, $2, $3) RETURNING *;

-- name: FinishVerification :exec
UPDATE verifications SET result = $3, finished_at = now() WHERE connector_id = $1 AND id = $2;

-- name: Verifications :many
SELECT * FROM verifications WHERE connector_id = $1 ORDER BY created_at DESC;

-- name: DeleteVerification :exec
DELETE FROM verifications WHERE connector_id = $1 AND id = $2;
