-- name: InsertSession :exec
-- InsertSession ends a key's or person's oldest sessions, beyond a hundred.
WITH crowded AS (DELETE FROM sessions WHERE sessions.hash IN (SELECT s.hash FROM sessions s
    WHERE s.key_hash = @key_hash ORDER BY s.expires_at DESC OFFSET 100))
INSERT INTO sessions (hash, key_hash, person, groups, expires_at)
VALUES (@hash, @key_hash, @person, @groups, now() + @life::interval);

-- name: Session :one
SELECT key_hash, person, groups FROM sessions WHERE hash = $1 AND expires_at > now();

-- name: DeleteSession :exec
DELETE FROM sessions WHERE hash = $1;

-- name: DeleteExpiredSessions :exec
DELETE FROM sessions WHERE expires_at < now();
