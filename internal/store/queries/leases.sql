-- name: Heartbeat :exec
INSERT INTO workers (id, host, version) VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET seen_at = now();

-- name: ExpireWorkers :exec
-- ExpireWorkers deletes the workers that have been silent for too long, which frees their leases.
DELETE FROM workers
WHERE id IN (SELECT id FROM workers WHERE seen_at < now() - @silence::interval FOR UPDATE SKIP LOCKED);

-- name: DeleteWorker :exec
DELETE FROM workers WHERE id = $1;

-- name: LiveWorkers :many
SELECT id FROM workers WHERE seen_at >= now() - @silence::interval;

-- name: WorkerLoads :many
SELECT w.id, count(l.id) AS leases FROM workers w LEFT JOIN leases l ON l.worker_id = w.id GROUP BY w.id;

-- name: CountRunnable :one
SELECT count(*) FROM leases WHERE runnable;

-- name: ClaimLeases :exec
-- ClaimLeases takes free leases, the oldest first. It passes over those that are being changed.
WITH free AS (
    SELECT l.kind, l.id FROM leases l WHERE l.worker_id IS NULL AND l.claimable
    ORDER BY l.created_at LIMIT @row_limit FOR NO KEY UPDATE SKIP LOCKED
)
UPDATE leases SET worker_id = @worker_id::text FROM free WHERE leases.kind = free.kind AND leases.id = free.id;

-- name: ConnectorLeases :many
-- ConnectorLeases returns the connectors that a worker holds. The tenant's version rises whenever the tenant is
-- changed, and again when that change has been carried out.
SELECT c.id, c.phase, c.epoch, c.resolved_revision, c.last_command,
    c.tenant_id, (t.generation + t.reached_generation)::bigint AS tenant_version, t.storage_credit,
    (SELECT count(DISTINCT worker_id) FROM leases WHERE tenant_id = c.tenant_id) AS tenant_workers
FROM leases l JOIN connectors c ON c.id = l.id JOIN tenants t ON t.id = c.tenant_id
WHERE l.kind = 'connector' AND l.worker_id = @worker_id::text ORDER BY c.id;

-- name: ReleaseLease :exec
UPDATE leases SET worker_id = NULL WHERE kind = @kind AND id = @id AND worker_id = @worker_id::text;
