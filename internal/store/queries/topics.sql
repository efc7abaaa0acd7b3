-- name: AssignTopic :batchexec
-- AssignTopic records a connector's topic, or gives a kept one to a new connector.
INSERT INTO topics (
    name, tenant_id, connector_id, connector_name, kind, metadata_kind, table_id, table_schema, table_name, choice,
    discovered, partitions, compact, adopted, binding, hidden_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)
ON CONFLICT (name) DO UPDATE SET
    connector_id = excluded.connector_id, connector_name = excluded.connector_name, table_id = excluded.table_id,
    table_schema = excluded.table_schema, table_name = excluded.table_name, choice = excluded.choice,
    discovered = excluded.discovered, binding = coalesce(nullif(excluded.binding, 'null'), topics.binding),
    hidden_at = coalesce(excluded.hidden_at, topics.hidden_at), kept_from = '';

-- name: TenantTopics :many
SELECT * FROM topics WHERE tenant_id = $1 ORDER BY name;

-- name: PossibleTopics :many
-- PossibleTopics names every topic that has been made for a tenant, or may be being made at this moment.
SELECT t.name FROM topics t WHERE t.tenant_id = @tenant_id AND claimed
UNION ALL SELECT @checkpoint_prefix::text || c.id FROM connectors c WHERE c.tenant_id = @tenant_id;

-- name: ConnectorTopics :many
SELECT * FROM topics WHERE connector_id = ANY(@connector_ids::text[]) ORDER BY name;

-- name: ClaimTopics :execrows
-- ClaimTopics marks topics as Headgate's to make and to delete.
UPDATE topics SET claimed = true, used = used OR adopted
WHERE connector_id = @connector_id AND name = ANY(@names::text[]);

-- name: ForgetTopics :exec
DELETE FROM topics WHERE name = ANY(@names::text[]);

-- name: ReleaseTopics :exec
-- ReleaseTopics takes from a connector all its topics except those named. A row that was never claimed is deleted,
-- unless it holds the rules of a table whose records transforms have sent to other topics.
WITH released AS (
    SELECT t.name, t.claimed OR t.kind = 'route-only' AND t.choice <> '{}' AS remembered FROM topics t
    WHERE t.connector_id = @connector_id AND t.name <> ALL(@kept::text[])
), forgotten AS (
    DELETE FROM topics t USING released r WHERE t.name = r.name AND NOT r.remembered
)
UPDATE topics SET connector_id = NULL, kept_from = topics.connector_id FROM released r
WHERE topics.name = r.name AND r.remembered;

-- name: ExcludeHeldColumns :exec
-- ExcludeHeldColumns comes before a connector releases topics, so that a column which was held back stays hidden if
-- its table returns. For the topics that the connector keeps, AssignTopic then writes the spec's rules again.
UPDATE topics t
SET choice = t.choice || jsonb_build_object('exclude', coalesce(t.choice->'exclude', '[]') || (status->'heldColumns'))
FROM connector_status s, jsonb_path_query(s.tables::jsonb, '$[*] ? (exists(@.heldColumns))') status
WHERE s.connector_id = $1 AND t.connector_id = s.connector_id
    AND t.name = CASE t.kind WHEN 'route-only' THEN s.connector_id || '/' ELSE '' END || (status->>'topic');

-- name: MarkReleasedTopicsDeleting :many
-- MarkReleasedTopicsDeleting marks the kept topics of the tables that were taken out of a connector's spec.
UPDATE topics SET deleting = true WHERE tenant_id = $1 AND connector_id IS NULL AND kept_from = $2 RETURNING *;

-- name: ForgetUnusedRules :exec
-- ForgetUnusedRules deletes the rules that were kept for topics chosen by transforms, once those topics are gone.
DELETE FROM topics t WHERE t.connector_id IS NULL AND t.kind = 'route-only' AND NOT EXISTS (
    SELECT FROM topics routed
    WHERE routed.tenant_id = t.tenant_id AND routed.connector_name = t.connector_name AND routed.kind = 'routed');

-- name: ListTopics :many
SELECT * FROM topics WHERE tenant_id = @tenant_id AND name > @after AND kind <> 'route-only'
ORDER BY name LIMIT @row_limit;

-- name: Topic :one
SELECT * FROM topics WHERE tenant_id = $1 AND name = $2;

-- name: MarkTopicDeleting :exec
UPDATE topics SET deleting = true WHERE name = $1;

-- name: ForgetKeptTopic :execrows
DELETE FROM topics WHERE name = $1 AND connector_id IS NULL;

-- name: StandingTopics :many
-- StandingTopics returns the topics that should exist, each with the epoch of the connector that writes to it.
SELECT sqlc.embed(t), coalesce(c.epoch, 0) AS epoch FROM topics t LEFT JOIN connectors c ON c.id = t.connector_id
WHERE t.used AND NOT t.deleting AND (c.id IS NULL OR c.provisioned AND c.phase NOT IN ('gap', 'deleting'));
