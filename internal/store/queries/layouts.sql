-- name: Layout :one
SELECT layout FROM layouts WHERE connector_id = $1;

-- name: SaveLayout :exec
-- SaveLayout comes last, when all that the layout names exists.
WITH used AS (
    UPDATE topics SET used = true WHERE topics.connector_id = @id::text AND claimed
), settled AS (
    UPDATE connectors SET provisioned = true, outdated = false, held = false, layout_revision = generation, reported_at = now(),
        unrouted = CASE WHEN skipped IS NULL THEN '' ELSE unrouted END
    WHERE id = @id::text
)
INSERT INTO layouts (connector_id, layout) VALUES (@id::text, @layout) ON CONFLICT (connector_id) DO UPDATE SET layout = excluded.layout;

-- name: SetSelection :exec
UPDATE connectors SET signal_table = $2, skipped = $3 WHERE id = $1;

-- name: SetExcluded :exec
UPDATE connectors SET excluded = $2 WHERE id = $1;

-- name: FinishReselection :exec
UPDATE connectors SET reselect = false, outdated = outdated OR @changed WHERE id = @id;

-- name: NoteUnrouted :exec
-- NoteUnrouted has tables looked at when they are new or changed, and else now and then: a right may have been granted.
UPDATE connectors SET reselect = true, unrouted = $3, unrouted_at = now(), generation = next_serial(generation)
WHERE id = $1 AND layout_revision = $2 AND reached_generation = generation AND runnable AND spec->'snapshot'->>'mode' <> 'only'
    AND (unrouted <> $3 OR unrouted_at < now() - interval '5 minutes');

-- name: WantTopics :exec
UPDATE connectors SET wanted_topics = $3, outdated = true, generation = next_serial(generation)
WHERE id = $1 AND layout_revision = $2 AND reached_generation = generation AND runnable;

-- name: AwaitedConnectors :many
SELECT id, generation FROM connectors WHERE reached_generation < generation AND (wanted_topics <> '{}' OR finished);

-- name: AnswerWantedTopics :exec
UPDATE connectors SET wanted_topics = '{}', denial = $2 WHERE id = $1;

-- name: ForgetSkipped :exec
UPDATE connectors SET skipped = NULL, unrouted = ''
WHERE id = $1 AND layout_revision = $2 AND NOT outdated AND (skipped IS NOT NULL OR unrouted <> '');

-- name: RequestRepublishing :one
UPDATE connectors SET outdated = true, reselect = true, generation = next_serial(generation) WHERE id = $1 RETURNING *;
