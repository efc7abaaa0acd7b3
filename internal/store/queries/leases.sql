-- name: Heartbeat :exec
INSERT INTO workers (id, host, version) VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET seen_at = now();

-- name: ExpireWorkers :exec
DELETE FROM workers WHERE id IN (SELECT id FROM workers WHERE seen_at < now() - @silence::interval FOR UPDATE SKIP LOCKED);

-- name: DeleteWorker :exec
DELETE FROM workers WHERE id = $1;

-- name: LiveWorkers :many
SELECT id FROM workers WHERE seen_at >= now() - @silence::interval;

-- name: WorkerLoads :many
SELECT w.id, count(c.id) AS leases FROM workers w LEFT JOIN connectors c ON c.worker_id = w.id GROUP BY w.id;

-- name: CountRunnable :one
SELECT count(*) FROM connectors WHERE runnable;

-- name: ClaimLeases :exec
UPDATE connectors SET worker_id = @worker_id::text WHERE id IN (
    SELECT id FROM connectors
    WHERE worker_id IS NULL AND runnable AND (reached_generation = generation OR outdated OR reselect)
    ORDER BY created_at LIMIT @row_limit FOR NO KEY UPDATE SKIP LOCKED);

-- name: Leases :many
-- Leases gives each with a number that rises whenever its tenant is changed, and again when that is carried out.
SELECT c.id, c.runnable, c.epoch, c.layout_revision, c.last_order, (c.outdated OR c.reselect)::boolean AS changing,
    c.tenant_id, (t.generation + t.reached_generation)::bigint AS tenant_version, t.storage_credit,
    (SELECT count(DISTINCT worker_id) FROM connectors WHERE tenant_id = c.tenant_id) AS tenant_workers
FROM connectors c JOIN tenants t ON t.id = c.tenant_id WHERE c.worker_id = @worker_id::text ORDER BY c.id;

-- name: ReleaseLease :exec
UPDATE connectors SET worker_id = NULL WHERE id = @id AND worker_id = @worker_id::text;

-- name: ReportStatus :exec
-- ReportStatus counts only from the holder of the lease. What the worker has not measured stays as it was.
UPDATE connectors SET state = @state, reason = @reason, row_data = @row_data, reported_at = now(),
    current_as_of = coalesce(now() - make_interval(secs => sqlc.narg(lag_seconds)::float8), current_as_of),
    slot = CASE WHEN @measured::boolean THEN @slot ELSE slot END,
    copy = CASE WHEN @revision::bigint > 0 THEN sqlc.narg(copy) ELSE copy END,
    tables = CASE WHEN @tables_changed::boolean THEN @tables ELSE tables END,
    reported_revision = @layout_revision, running_revision = greatest(running_revision, @revision::bigint), taken_order = greatest(taken_order, @taken_order::bigint)
WHERE id = @id AND epoch = @epoch AND worker_id = @worker_id::text AND runnable;
