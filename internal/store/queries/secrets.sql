-- name: SealedSecrets :many
SELECT 'source'::text AS kind, id::text AS owner, source::bytea AS sealed FROM connectors
UNION ALL SELECT 'kafka', username, password FROM kafka_users
UNION ALL SELECT 'webhook', id, target FROM webhooks;

-- name: ReplaceSecret :exec
-- ReplaceSecret leaves alone a secret that has been set since it was read.
WITH sources AS (UPDATE connectors SET source = @fresh::bytea
    WHERE connectors.id = @owner::text AND source = @stale::bytea),
    users AS (UPDATE kafka_users SET password = @fresh::bytea
        WHERE username = @owner::text AND password = @stale::bytea)
UPDATE webhooks SET target = @fresh::bytea WHERE webhooks.id = @owner::text AND target = @stale::bytea;

-- name: SampleSecrets :many
-- SampleSecrets gives one secret of each format and key, which its first five bytes name.
SELECT DISTINCT ON (substr(s.sealed, 1, 5)) s.owner::text AS owner, s.sealed::bytea AS sealed FROM (
    SELECT 'source/' || id AS owner, source AS sealed FROM connectors
    UNION ALL SELECT 'kafka/' || username, password FROM kafka_users
    UNION ALL SELECT 'webhook/' || id, target FROM webhooks) s;
