-- name: TakeSamples :exec
INSERT INTO samples (connector_id, at, reported_at, events_written, bytes_written, lag_seconds, retained_bytes)
SELECT id, now(), CASE WHEN worker_id IS NULL THEN now() ELSE reported_at END, events_written, bytes_written,
    greatest(extract(epoch FROM CASE WHEN worker_id IS NOT NULL AND state IN ('streaming', 'snapshotting')
        THEN reported_at ELSE now() END - current_as_of), 0),
    coalesce((slot->>'retainedWalBytes')::bigint, 0)
FROM connector_details WHERE provisioned AND phase NOT IN ('finished', 'deleting') ON CONFLICT DO NOTHING;

-- name: Samples :many
SELECT * FROM samples WHERE connector_id = $1 ORDER BY at DESC LIMIT @row_limit;

-- name: ExpireSamples :execrows
DELETE FROM samples WHERE (connector_id, at) IN (
    SELECT connector_id, at FROM samples WHERE at < now() - @age::interval ORDER BY at LIMIT @row_limit);

-- name: FleetTenants :many
SELECT sqlc.embed(t), coalesce(held.bytes, 0)::bigint AS stored
FROM tenants t
LEFT JOIN (SELECT tenant_id, sum(bytes) AS bytes FROM topics GROUP BY tenant_id) held ON held.tenant_id = t.id;

-- name: FleetConnectors :many
-- FleetConnectors leaves out the specs, which can be long.
SELECT id, tenant_id, name, desired, provisioned, finished, state, reason, gap, worker_id, runnable, reported_at,
    current_as_of, slot, watch, tables, copy, coalesce((spec->>'maxWalBytes')::bigint, 0)::bigint AS max_wal_bytes,
    coalesce(spec->'source'->>'url', '')::text AS address
FROM connector_details;

-- name: Workers :many
SELECT sqlc.embed(w), count(l.id) FILTER (WHERE l.kind = 'connector') AS connectors,
    count(DISTINCT l.tenant_id) AS tenants
FROM workers w LEFT JOIN leases l ON l.worker_id = w.id GROUP BY w.id ORDER BY w.host, w.started_at;
