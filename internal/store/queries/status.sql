-- name: ReportStatus :exec
-- ReportStatus counts only from the holder of the lease, and only while the connector may run in that epoch.
-- What the worker has not measured stays as it was.
WITH locked AS (
    SELECT d.id FROM connector_details d
    WHERE d.id = @id AND d.epoch = @epoch AND d.worker_id = @worker_id::text AND d.runnable FOR NO KEY UPDATE
)
UPDATE connector_status s SET
    state = @state, reason = @reason, row_data = @row_data, reported_at = now(),
    current_as_of = coalesce(now() - make_interval(secs => sqlc.narg(lag_seconds)::float8), s.current_as_of),
    slot = CASE WHEN @measured::boolean THEN @slot ELSE s.slot END,
    copy = CASE WHEN @running_revision::bigint > 0 THEN sqlc.narg(copy) ELSE s.copy END,
    tables = CASE WHEN @tables_changed::boolean THEN @tables ELSE s.tables END,
    reported_revision = @reported_revision,
    running_revision = greatest(s.running_revision, @running_revision::bigint),
    applied_command = greatest(s.applied_command, @applied_command::bigint)
FROM locked WHERE s.connector_id = locked.id;

-- name: ResetLag :exec
UPDATE connector_status SET current_as_of = now() WHERE connector_id = $1;

-- name: setLastNotification :exec
UPDATE connector_status SET last_notification = $2 WHERE connector_id = $1;

-- name: TakeUnannounced :many
-- TakeUnannounced returns the connectors that have become blocked or throttled, or have recovered, and marks them as
-- announced. It leaves out those that are meant to stop, and those whose state is from before a stop.
WITH due AS (
    SELECT d.id, d.tenant_id, d.name FROM connector_details d
    WHERE d.phase IN ('clearing', 'provisioning', 'held', 'updating', 'running')
        AND (d.state IN ('blocked', 'throttled') AND d.announced <> d.state
            OR d.state IN ('streaming', 'snapshotting') AND d.announced <> '')
    FOR NO KEY UPDATE
)
UPDATE connector_status s SET announced = CASE WHEN s.state IN ('blocked', 'throttled') THEN s.state ELSE '' END
FROM due JOIN tenants t ON t.id = due.tenant_id
WHERE s.connector_id = due.id
RETURNING due.tenant_id, t.name AS tenant_name, due.name, s.state, s.reason;
