-- name: SealedSecrets :many
SELECT 'source'::text AS kind, id::text AS owner, source::bytea AS sealed FROM connectors
UNION ALL SELECT 'kafka', username, password FROM kafka_users
UNION ALL SELECT 'webhook', id, target FROM webhooks;

-- name: ReplaceSecret :exec
-- ReplaceSecret leaves alone a secret that has been set since it was read.
WITH sources AS (UPDATE connectors SET source = @fresh::bytea WHERE connectors.id = @owner::text AND source = @stale::bytea),
    users AS (UPDATE kafka_users SET password = @fresh::bytea WHERE username = @owner::text AND password = @stale::bytea)
UPDATE webhooks SET target = @fresh::bytea WHERE webhooks.id = @owner::text AND target = @stale::bytea;
