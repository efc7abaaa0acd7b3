-- name: InsertAPIKey :one
INSERT INTO api_keys (id, hash, tenant_id, name, read_only) VALUES ($1, $2, $3, $4, $5) RETURNING *;

-- name: APIKeyByHash :one
SELECT sqlc.embed(k), coalesce(t.name, '') AS tenant_name, coalesce(t.suspended, false) AS suspended
FROM api_keys k LEFT JOIN tenants t ON t.id = k.tenant_id
WHERE k.hash = $1 AND (k.expires_at IS NULL OR k.expires_at > now());

-- name: NoteAPIKeyUse :exec
UPDATE api_keys SET last_used_at = now() WHERE id = $1;

-- name: LockOperatorKeys :exec
SELECT pg_advisory_xact_lock(hashtext('headgate operator keys'));

-- name: APIKeys :many
SELECT * FROM api_keys WHERE tenant_id = $1 AND (expires_at IS NULL OR expires_at > now()) ORDER BY created_at, id;

-- name: ExpireAPIKey :one
-- ExpireAPIKey replaces any earlier grace period. It finds no key that has expired.
UPDATE api_keys SET expires_at = now() + @grace::interval
WHERE tenant_id = @tenant_id AND id = @id AND (expires_at IS NULL OR expires_at > now()) RETURNING *;

-- name: DeleteAPIKeys :exec
DELETE FROM api_keys WHERE tenant_id = $1;

-- name: DeleteExpiredAPIKeys :exec
DELETE FROM api_keys WHERE expires_at < now();

-- name: PutKafkaUser :one
-- PutKafkaUser finds no row if the username is another's. A tenant's own writer gets the new password.
INSERT INTO kafka_users (id, tenant_id, role, name, username, password, supplied, claimed)
VALUES ($1, $2, $3, $4, $5, $6, $7, NOT $7)
ON CONFLICT (username) DO UPDATE SET password = excluded.password
WHERE kafka_users.tenant_id = excluded.tenant_id AND kafka_users.role = 'writer' AND excluded.role = 'writer'
    AND kafka_users.expires_at IS NULL
RETURNING *;

-- name: KafkaUsers :many
SELECT sqlc.embed(u), coalesce(u.expires_at <= now(), false)::boolean AS expired
FROM kafka_users u WHERE u.tenant_id = ANY(@tenant_ids::text[]) ORDER BY u.created_at, u.id;

-- name: Writer :one
SELECT * FROM kafka_users WHERE tenant_id = $1 AND role = 'writer' ORDER BY ready DESC, created_at DESC LIMIT 1;

-- name: ClaimKafkaUser :exec
UPDATE kafka_users SET claimed = true WHERE id = $1;

-- name: FinishKafkaUser :exec
-- FinishKafkaUser also gives a new writer's predecessors a minute, in which the workers change over.
WITH finished AS (UPDATE kafka_users SET ready = true WHERE kafka_users.id = $1 RETURNING *)
UPDATE kafka_users u SET expires_at = least(u.expires_at, now() + interval '1 minute') FROM finished f
WHERE u.tenant_id = f.tenant_id AND u.role = 'writer' AND f.role = 'writer' AND u.created_at < f.created_at;

-- name: ExpireUnreadyWriters :exec
UPDATE kafka_users SET expires_at = now() WHERE tenant_id = $1 AND role = 'writer' AND NOT ready AND username <> $2;

-- name: ExpireReader :one
-- ExpireReader replaces any earlier grace period. It finds an expired login only if the new period is 0.
UPDATE kafka_users SET expires_at = now() + @grace::interval
WHERE tenant_id = @tenant_id AND id = @id AND role = 'reader'
    AND (expires_at IS NULL OR expires_at > clock_timestamp() OR @grace::interval = '0') RETURNING *;

-- name: DeleteKafkaUser :exec
DELETE FROM kafka_users WHERE id = $1;

-- name: TouchTenantsWithExpiredUsers :exec
UPDATE tenants SET generation = generation + 1
WHERE reached_generation = generation AND id IN (SELECT tenant_id FROM kafka_users WHERE expires_at <= now());
