-- +goose Up

ALTER TABLE webhooks ADD name text NOT NULL DEFAULT '';

-- What a tenant's deleted connectors have written, summed by name.
CREATE TABLE deleted_usage (
    tenant_id      text NOT NULL REFERENCES tenants ON DELETE CASCADE,
    connector_name text COLLATE "C" NOT NULL,
    bytes_written  bigint NOT NULL,
    events_written bigint NOT NULL,
    deleted_at     timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, connector_name)
);

-- For those that were deleted before this table existed, it is what the hours hold beyond the present connector of that name.
INSERT INTO deleted_usage (tenant_id, connector_name, bytes_written, events_written, deleted_at)
SELECT t.id, h.connector_name, greatest(h.bytes - coalesce(c.bytes_written, 0), 0), h.events - coalesce(c.events_written, 0), h.last_hour
FROM (
    SELECT tenant_id, connector_name, sum(bytes_written) AS bytes, sum(events_written) AS events, max(hour) AS last_hour
    FROM hourly_usage GROUP BY tenant_id, connector_name
) h
JOIN tenants t ON t.id = h.tenant_id COLLATE "default"
LEFT JOIN connectors c ON c.tenant_id = t.id AND c.name = h.connector_name
WHERE h.events > coalesce(c.events_written, 0);
