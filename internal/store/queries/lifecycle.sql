-- name: lockLifecycle :one
-- lockLifecycle locks what LockConnector does. Its clock is the least serial number that may be given out now.
SELECT desired, delete_topics, abandon_source, generation, reached_generation, epoch, spec_revision, resolved_revision,
    provisioned, suspended, gap, drop_reason, attached, rebuild, finished, outdated, held, reselect,
    state, reason, row_data, workflow_error, (worker_id IS NOT NULL)::boolean AS leased, next_serial(0)::bigint AS clock
FROM connector_details WHERE id = $1 FOR NO KEY UPDATE;

-- name: saveLifecycle :exec
WITH status AS (
    UPDATE connector_status
    SET state = @state, reason = @reason, row_data = @row_data, workflow_error = @workflow_error
    WHERE connector_id = @id::text
), lease AS (
    UPDATE leases SET runnable = @runnable, claimable = @claimable WHERE kind = 'connector' AND leases.id = @id::text
)
UPDATE connectors SET
    phase = @phase, desired = @desired, delete_topics = @delete_topics, abandon_source = @abandon_source,
    generation = @generation, reached_generation = @reached_generation, epoch = @epoch,
    spec_revision = @spec_revision, resolved_revision = @resolved_revision,
    provisioned = @provisioned, suspended = @suspended, gap = @gap, drop_reason = @drop_reason, attached = @attached,
    rebuild = @rebuild, finished = @finished, outdated = @outdated, held = @held, reselect = @reselect
WHERE connectors.id = @id::text;

-- name: tenantConnectorIDs :many
-- tenantConnectorIDs finds the connector of that name, or all if the name is null.
SELECT id FROM connectors WHERE tenant_id = @tenant_id AND name = coalesce(sqlc.narg(name), name) ORDER BY id;

-- name: clearStopped :exec
UPDATE connectors SET connect = nullif(connect, 'null') - 'stopped' WHERE id = $1;

-- name: replaceSpec :exec
UPDATE connectors SET spec = $2, source = $3, topic_refusal = '{}' WHERE id = $1;

-- name: resetForEpoch :exec
WITH status AS (
    UPDATE connector_status SET slot = '{}', watch = '{}', copy = NULL, tables = NULL, last_notification = 0
    WHERE connector_id = @id::text
)
UPDATE connectors SET spec = @spec WHERE id = @id::text;

-- name: saveFinalStatus :exec
UPDATE connector_status SET tables = $2, copy = NULL, slot = '{}' WHERE connector_id = $1;

-- name: forgetSlot :exec
UPDATE connector_status SET slot = '{}', watch = '{}' WHERE connector_id = $1;

-- name: saveWatch :exec
UPDATE connector_status SET watch = @watch, slot = CASE WHEN @measured::boolean THEN @slot ELSE slot END
WHERE connector_id = @id;

-- name: saveWantedTopics :exec
UPDATE connectors SET wanted_topics = $2 WHERE id = $1;

-- name: saveUnrouted :execrows
-- saveUnrouted changes nothing if the same tables were looked at in the last five minutes, or if the connector only
-- takes a snapshot.
UPDATE connectors SET unrouted = $2, unrouted_at = now()
WHERE id = $1 AND spec->'snapshot'->>'mode' <> 'only'
    AND (unrouted <> $2 OR unrouted_at < now() - interval '5 minutes');
