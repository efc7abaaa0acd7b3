-- name: ResolvedSpec :one
SELECT body FROM resolved_specs WHERE connector_id = $1;

-- name: saveResolvedSpec :exec
WITH used AS (
    UPDATE topics SET used = true WHERE topics.connector_id = @id::text AND claimed
), connector AS (
    UPDATE connectors SET unrouted = '' WHERE id = @id::text AND skipped IS NULL
), status AS (
    UPDATE connector_status SET reported_at = now() WHERE connector_status.connector_id = @id::text
)
INSERT INTO resolved_specs (connector_id, body) VALUES (@id::text, @body)
ON CONFLICT (connector_id) DO UPDATE SET body = excluded.body;

-- name: SetSelection :exec
UPDATE connectors SET signal_table = $2, skipped = $3 WHERE id = $1;

-- name: SetExcluded :exec
UPDATE connectors SET excluded = $2 WHERE id = $1;

-- name: AnswerWantedTopics :exec
UPDATE connectors SET wanted_topics = '{}', topic_refusal = $2 WHERE id = $1;

-- name: ForgetSkipped :exec
-- ForgetSkipped is for a worker which has seen that every table that the spec matches has a topic.
UPDATE connectors SET skipped = NULL, unrouted = ''
WHERE id = $1 AND resolved_revision = $2 AND NOT outdated AND (skipped IS NOT NULL OR unrouted <> '');
