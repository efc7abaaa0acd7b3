-- name: InsertSession :exec
-- InsertSession ends a key's oldest sessions, beyond a hundred.
WITH crowded AS (DELETE FROM sessions WHERE sessions.hash IN (SELECT s.hash FROM sessions s WHERE s.key_hash = @key_hash ORDER BY s.expires_at DESC OFFSET 100))
INSERT INTO sessions (hash, key_hash, expires_at) VALUES (@hash, @key_hash, now() + @life::interval);

-- name: SessionKey :one
SELECT key_hash FROM sessions WHERE hash = $1 AND expires_at > now();

-- name: DeleteSession :exec
DELETE FROM sessions WHERE hash = $1;

-- name: DeleteExpiredSessions :exec
DELETE FROM sessions WHERE expires_at < now();
