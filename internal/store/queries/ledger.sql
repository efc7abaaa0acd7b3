-- name: SourceObject :one
SELECT name FROM source_objects WHERE connector_id = $1 AND kind = $2;

-- name: HasSourceObjects :one
SELECT EXISTS (SELECT FROM source_objects WHERE connector_id = $1);

-- name: EnterSourceObject :exec
INSERT INTO source_objects (connector_id, kind, name) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING;

-- name: ForgetSourceObject :exec
DELETE FROM source_objects WHERE connector_id = $1 AND kind = $2;

-- name: AssignTopic :batchexec
-- AssignTopic adds a topic to the map, or gives a kept one to a new connector.
INSERT INTO topics (name, tenant_id, connector_id, connector_name, side, table_oid, table_schema, table_name, choice, discovered, partitions, compact, adopted, binding, hidden_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)
ON CONFLICT (name) DO UPDATE SET connector_id = excluded.connector_id, connector_name = excluded.connector_name, table_oid = excluded.table_oid,
    table_schema = excluded.table_schema, table_name = excluded.table_name, choice = excluded.choice, discovered = excluded.discovered,
    binding = coalesce(nullif(excluded.binding, 'null'), topics.binding), hidden_at = coalesce(excluded.hidden_at, topics.hidden_at), kept_from = '';

-- name: TenantTopics :many
SELECT * FROM topics WHERE tenant_id = $1 ORDER BY name;

-- name: PossibleTopics :many
-- PossibleTopics names all that has been made for a tenant, or may be at this moment.
SELECT t.name FROM topics t WHERE t.tenant_id = @tenant_id AND claimed
UNION ALL SELECT @checkpoint_prefix::text || c.id FROM connectors c WHERE c.tenant_id = @tenant_id;

-- name: ConnectorTopics :many
SELECT * FROM topics WHERE connector_id = ANY(@connector_ids::text[]) ORDER BY name;

-- name: ClaimTopics :execrows
UPDATE topics SET claimed = true, used = used OR adopted WHERE connector_id = @connector_id AND name = ANY(@names::text[]);

-- name: ForgetTopics :exec
DELETE FROM topics WHERE name = ANY(@names::text[]);

-- name: ReleaseTopics :exec
-- ReleaseTopics takes from a connector all its topics but some. One that was never ours to make is forgotten,
-- unless it holds the rules of a table whose records transforms have sent elsewhere.
WITH released AS (
    SELECT t.name, t.claimed OR t.name ~ '/' AND t.choice <> '{}' AS remembered FROM topics t WHERE t.connector_id = @connector_id AND t.name <> ALL(@kept::text[])
), forgotten AS (
    DELETE FROM topics t USING released r WHERE t.name = r.name AND NOT r.remembered
)
UPDATE topics SET connector_id = NULL, kept_from = topics.connector_id FROM released r WHERE topics.name = r.name AND r.remembered;

-- name: ExcludeHeldColumns :exec
-- ExcludeHeldColumns comes before a connector lets go of topics, so that a column which was held back stays hidden if its table
-- returns. For the topics that it keeps, AssignTopic then writes the spec's choice again.
UPDATE topics t SET choice = t.choice || jsonb_build_object('exclude', coalesce(t.choice->'exclude', '[]') || (status->'heldColumns'))
FROM connectors c, jsonb_path_query(c.tables::jsonb, '$[*] ? (exists(@.heldColumns))') status
WHERE c.id = $1 AND t.connector_id = c.id AND regexp_replace(t.name, '^.*/', '') = status->>'topic';

-- name: DoomReleasedTopics :many
-- DoomReleasedTopics marks the kept topics of the tables that were taken out of a connector's spec.
UPDATE topics SET doomed = true WHERE tenant_id = $1 AND connector_id IS NULL AND kept_from = $2 RETURNING *;

-- name: ForgetUnusedRules :exec
-- ForgetUnusedRules deletes the rules that were kept for topics chosen by transforms, once those topics are gone.
DELETE FROM topics t WHERE t.connector_id IS NULL AND t.name ~ '/' AND NOT EXISTS (
    SELECT FROM topics outlet WHERE outlet.tenant_id = t.tenant_id AND outlet.connector_name = t.connector_name AND outlet.side = 'outlet');

-- name: ListTopics :many
SELECT * FROM topics WHERE tenant_id = @tenant_id AND name > @after AND name !~ '/' ORDER BY name LIMIT @row_limit;

-- name: Topic :one
SELECT * FROM topics WHERE tenant_id = $1 AND name = $2;

-- name: DoomTopic :exec
UPDATE topics SET doomed = true WHERE name = $1;

-- name: ForgetKeptTopic :execrows
DELETE FROM topics WHERE name = $1 AND connector_id IS NULL;

-- name: StandingTopics :many
-- StandingTopics returns the topics that should exist now, with the epoch of the connector that writes to each.
SELECT sqlc.embed(t), coalesce(c.epoch, 0) AS epoch FROM topics t LEFT JOIN connectors c ON c.id = t.connector_id
WHERE t.used AND NOT t.doomed AND (c.id IS NULL OR c.provisioned AND c.gap = '' AND c.desired <> 'deleted');

-- name: StandingConnectors :many
SELECT id, tenant_id, epoch FROM connectors WHERE provisioned AND gap = '' AND desired <> 'deleted';

-- name: LedgerSlots :many
SELECT name FROM source_objects WHERE kind = 'slot' AND name = ANY(@names::text[]);
