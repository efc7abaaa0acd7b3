-- name: InsertActivity :many
-- InsertActivity queues the entry for the tenant's webhooks. It does nothing, and returns no row, if a like
-- entry is more recent than quiet.
WITH entry AS (
    INSERT INTO activity (tenant_id, tenant_name, connector_name, kind, actor, message)
    SELECT @tenant_id::text, @tenant_name::text, @connector_name::text, @kind::text, @actor::text, @message::text
    WHERE @quiet::interval = '0' OR NOT EXISTS (SELECT FROM activity
        WHERE tenant_id = @tenant_id::text AND kind = @kind::text AND at > now() - @quiet::interval
            AND connector_name = @connector_name::text AND actor = @actor::text
                AND (kind <> 'row-data.seen' OR message = @message::text))
    RETURNING id, at, tenant_id, kind
), queued AS (
    INSERT INTO deliveries (activity_id, webhook_id)
    SELECT entry.id, w.id FROM entry JOIN webhooks w ON w.tenant_id = entry.tenant_id AND entry.kind = ANY(w.kinds)
)
SELECT id, at FROM entry;

-- name: TenantActivity :many
SELECT * FROM activity WHERE tenant_id = @tenant_id AND id < @before ORDER BY id DESC LIMIT @row_limit;

-- name: AllActivity :many
SELECT * FROM activity WHERE id < @before ORDER BY id DESC LIMIT @row_limit;

-- name: DeleteTenantActivity :execrows
-- DeleteTenantActivity keeps, for the audit trail, what operators have done and what has been left on a source.
DELETE FROM activity WHERE id = ANY(ARRAY(
    SELECT id FROM activity a WHERE a.tenant_id = @tenant_id AND a.actor NOT LIKE 'operator/%'
        AND a.kind <> 'slot.abandoned' ORDER BY a.id LIMIT @row_limit));

-- name: ExpireActivity :execrows
DELETE FROM activity WHERE id = ANY(ARRAY(SELECT id FROM activity
    WHERE at < now() - @age::interval ORDER BY at LIMIT @row_limit));

-- name: InsertWebhook :one
INSERT INTO webhooks (id, tenant_id, host, target, kinds, name) VALUES ($1, $2, $3, $4, $5, $6) RETURNING *;

-- name: Webhooks :many
SELECT * FROM webhooks WHERE tenant_id = $1 ORDER BY created_at, id;

-- name: TenantWebhook :one
SELECT * FROM webhooks WHERE tenant_id = $1 AND id = $2;

-- name: DeleteWebhook :one
DELETE FROM webhooks WHERE tenant_id = $1 AND id = $2 RETURNING *;

-- name: NoteWebhookTry :exec
UPDATE webhooks SET last_try_at = now(), last_error = $2 WHERE id = $1;

-- name: QueuedDeliveries :many
SELECT sqlc.embed(d), coalesce(a.at, 'epoch')::timestamptz AS at
FROM deliveries d LEFT JOIN activity a ON a.id = d.activity_id ORDER BY activity_id LIMIT 1000;

-- name: DequeueDelivery :exec
DELETE FROM deliveries WHERE activity_id = $1 AND webhook_id = $2;

-- name: DeliveryDetails :one
SELECT sqlc.embed(a), sqlc.embed(w), sqlc.embed(t) FROM activity a, webhooks w JOIN tenants t ON t.id = w.tenant_id
WHERE a.id = @activity_id AND w.id = @webhook_id;
