-- name: RecordWritten :exec
-- RecordWritten takes a connector's totals, and adds their growth to the present hour. Repeating it adds nothing.
WITH before AS (
    SELECT d.id, d.tenant_id, d.name, d.bytes_written, d.events_written FROM connector_details d
    WHERE d.id = @id FOR NO KEY UPDATE
), counted AS (
    UPDATE connector_status s SET bytes_written = @bytes, events_written = @events FROM before
    WHERE s.connector_id = before.id AND before.events_written < @events
    RETURNING before.tenant_id, before.name, s.bytes_written - before.bytes_written AS bytes,
        s.events_written - before.events_written AS events
)
INSERT INTO hourly_usage (hour, tenant_id, connector_name, tenant_name, bytes_written, events_written)
SELECT date_trunc('hour', now(), 'UTC'), t.id, counted.name, t.name, counted.bytes, counted.events
FROM counted JOIN tenants t ON t.id = counted.tenant_id
ON CONFLICT (hour, tenant_id, connector_name) DO UPDATE SET
    bytes_written = hourly_usage.bytes_written + excluded.bytes_written,
    events_written = hourly_usage.events_written + excluded.events_written;

-- name: DeletedUsage :many
SELECT connector_name, bytes_written, events_written FROM deleted_usage WHERE tenant_id = $1 ORDER BY deleted_at DESC;

-- name: ClaimedTopics :many
SELECT * FROM topics WHERE claimed;

-- name: SetTopicSizes :exec
-- SetTopicSizes skips rows that are being changed, rather than wait for each while it holds the others' locks.
UPDATE topics SET bytes = measured.bytes FROM (
    SELECT t.name, m.bytes FROM topics t JOIN (SELECT unnest(@names::text[]) AS name,
        unnest(@sizes::bigint[]) AS bytes) m ON t.name = m.name
    WHERE t.bytes <> m.bytes FOR NO KEY UPDATE OF t SKIP LOCKED) measured
WHERE topics.name = measured.name;

-- name: RecordStorage :exec
INSERT INTO hourly_usage (hour, tenant_id, connector_name, tenant_name, storage_bytes)
SELECT date_trunc('hour', now(), 'UTC'), t.id, topics.connector_name, t.name, sum(topics.bytes)
FROM topics JOIN tenants t ON t.id = topics.tenant_id
WHERE topics.claimed GROUP BY t.id, topics.connector_name ORDER BY t.id, topics.connector_name
ON CONFLICT (hour, tenant_id, connector_name) DO UPDATE SET storage_bytes = excluded.storage_bytes
WHERE hourly_usage.storage_bytes < excluded.storage_bytes;

-- name: MarkMetered :exec
UPDATE tenants SET metered_at = now() WHERE id IN (SELECT t.id FROM tenants t
    WHERE t.id = ANY(@ids::text[]) FOR NO KEY UPDATE SKIP LOCKED);

-- name: SetStorageAlert :exec
UPDATE tenants SET storage_alert = $2 WHERE id = $1;

-- name: TenantsToReclaim :many
SELECT * FROM tenants WHERE state = 'active' AND cleanup_due <= now();

-- name: SetStorageCredit :exec
UPDATE tenants SET storage_credit = @credit, cleanup_due = now() + @wait::interval WHERE id = @id;

-- name: HourlyUsage :many
SELECT * FROM hourly_usage
WHERE (hour, tenant_id, connector_name) > (@after_hour::timestamptz, @after_tenant::text, @after_connector::text)
    AND hour < @until
    AND (@tenant_id::text = '' OR tenant_id = @tenant_id::text)
        AND (@tenant_name::text = '' OR tenant_name = @tenant_name::text)
ORDER BY hour, tenant_id, connector_name LIMIT @row_limit;

-- name: ExpireUsage :execrows
DELETE FROM hourly_usage WHERE (hour, tenant_id, connector_name) IN (
    SELECT hour, tenant_id, connector_name FROM hourly_usage
        WHERE hour < now() - @age::interval ORDER BY hour LIMIT @row_limit);
