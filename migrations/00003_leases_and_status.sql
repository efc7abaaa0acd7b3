-- +goose Up

-- Processes of the release before may still be running. These locks keep them from writing to a column after it has
-- been copied. They are taken in the order in which transactions lock rows, which makes a deadlock unlikely.
LOCK TABLE tenants IN EXCLUSIVE MODE;
LOCK TABLE workers, connectors, topics, layouts, orders IN ACCESS EXCLUSIVE MODE;

-- Connectors.

DROP TRIGGER wake_workers ON connectors;
DROP TRIGGER wake_workflows ON connectors;

ALTER TABLE connectors RENAME denial TO topic_refusal;
ALTER TABLE connectors RENAME layout_revision TO resolved_revision;
ALTER TABLE connectors RENAME last_order TO last_command;
ALTER TABLE connectors RENAME copy_order TO last_snapshot_command;

-- A table's id is a text, and is empty for no table. For PostgreSQL it is the OID in decimal.
ALTER TABLE connectors
    ALTER signal_table DROP DEFAULT,
    ALTER signal_table TYPE text USING coalesce(nullif(signal_table, 0)::text, ''),
    ALTER signal_table SET DEFAULT '';

-- phase stores what store.Connector.Phase makes of the row's flags, so that no query has to work that out again.
-- It is written with every change to those flags. excluded holds the tables that excludeTables named when the spec
-- was last saved.
ALTER TABLE connectors
    ADD phase    text NOT NULL DEFAULT 'provisioning',
    ADD excluded jsonb;

UPDATE connectors SET phase = CASE
    WHEN desired = 'deleted' THEN 'deleting'
    WHEN gap <> '' THEN 'gap'
    WHEN finished THEN 'finished'
    WHEN desired = 'paused' THEN 'paused'
    WHEN suspended THEN 'suspended'
    WHEN drop_reason <> '' THEN 'dropping-slot'
    WHEN rebuild THEN 'clearing'
    WHEN NOT provisioned THEN 'provisioning'
    WHEN held THEN 'held'
    WHEN outdated OR reselect THEN 'updating'
    WHEN reached_generation < generation THEN 'resuming'
    ELSE 'running'
END;

-- What is observed of a connector. Its worker rewrites the row every few seconds, so pages keep room for new versions.
CREATE TABLE connector_status (
    connector_id      text PRIMARY KEY REFERENCES connectors ON DELETE CASCADE,
    state             text NOT NULL DEFAULT 'provisioning',
    reason            text NOT NULL DEFAULT '',
    row_data          text NOT NULL DEFAULT '',    -- the part of the reason that is the tenant's data
    workflow_error    text NOT NULL DEFAULT '',    -- why its workflow makes no progress
    announced         text NOT NULL DEFAULT '',    -- the state that the activity last reported
    slot              jsonb NOT NULL DEFAULT '{}', -- the latest reading of its slot
    watch             jsonb NOT NULL DEFAULT '{}', -- what the sweep remembers of its slot
    bytes_written     bigint NOT NULL DEFAULT 0,
    events_written    bigint NOT NULL DEFAULT 0,
    copy              jsonb,                       -- the progress of a snapshot
    tables            json,
    reported_revision bigint NOT NULL DEFAULT 0,   -- the resolved spec that the reporting worker had
    running_revision  bigint NOT NULL DEFAULT 0,   -- the resolved spec that the checkpoint has
    applied_command   bigint NOT NULL DEFAULT 0,   -- the last command that the checkpoint has
    last_notification bigint NOT NULL DEFAULT 0,   -- the last notification that the activity has
    current_as_of     timestamptz NOT NULL DEFAULT now(),
    reported_at       timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 70);

INSERT INTO connector_status (
    connector_id, state, reason, row_data, workflow_error, announced, slot, watch, bytes_written, events_written, copy,
    tables, reported_revision, running_revision, applied_command, last_notification, current_as_of, reported_at)
SELECT id, state, reason, row_data, holdup, announced, slot, watch, bytes_written, events_written, copy,
    tables, reported_revision, running_revision, taken_order, last_notice, current_as_of, reported_at
FROM connectors;

-- One row for each thing that a worker can run, from its creation to its deletion. Workers share out these rows
-- without reading the things themselves, so runnable and claimable are written with each change of their phase.
CREATE TABLE leases (
    kind       text NOT NULL CHECK (kind IN ('connector')),
    id         text NOT NULL,
    tenant_id  text NOT NULL REFERENCES tenants ON DELETE CASCADE,
    worker_id  text REFERENCES workers ON DELETE SET NULL, -- null while nobody holds the lease
    runnable   boolean NOT NULL DEFAULT false,             -- a worker that holds the lease may keep it
    claimable  boolean NOT NULL DEFAULT false,             -- a worker may take the lease if it is free
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (kind, id)
);
CREATE INDEX ON leases (worker_id);
CREATE INDEX ON leases (tenant_id);

INSERT INTO leases (kind, id, tenant_id, worker_id, runnable, claimable, created_at)
SELECT 'connector', id, tenant_id, worker_id, phase IN ('updating', 'resuming', 'running'),
    phase IN ('updating', 'running'), created_at
FROM connectors;

ALTER TABLE connectors
    DROP runnable, DROP worker_id, DROP state, DROP reason, DROP row_data, DROP holdup, DROP announced, DROP slot,
    DROP watch, DROP bytes_written, DROP events_written, DROP copy, DROP tables, DROP reported_revision,
    DROP running_revision, DROP taken_order, DROP last_notice, DROP current_as_of, DROP reported_at;

-- A connector with its status and its lease. Locking a row of the view locks all three, in this order, and gives
-- their latest versions. A write to one table that depends on another must take that lock: an UPDATE that merely
-- joins the other table would, after waiting for its own row, still go by what it saw there before it waited.
CREATE VIEW connector_details AS
SELECT c.id, c.tenant_id, c.name, c.spec, c.source, c.namespace, c.connect, c.desired, c.delete_topics,
    c.abandon_source, c.generation, c.reached_generation, c.provisioned, c.suspended, c.gap, c.drop_reason, c.epoch,
    c.attached, c.rebuild, c.finished, c.outdated, c.held, c.reselect, c.phase, c.signal_table, c.skipped, c.excluded,
    c.unrouted, c.unrouted_at, c.wanted_topics, c.topic_refusal, c.spec_revision, c.resolved_revision, c.last_command,
    c.last_snapshot_command, c.created_at,
    s.state, s.reason, s.row_data, s.workflow_error, s.announced, s.slot, s.watch, s.bytes_written, s.events_written,
    s.copy, s.tables, s.reported_revision, s.running_revision, s.applied_command, s.last_notification,
    s.current_as_of, s.reported_at,
    l.worker_id, l.runnable
FROM connectors c
JOIN connector_status s ON s.connector_id = c.id
JOIN leases l ON l.kind = 'connector' AND l.id = c.id;

CREATE TRIGGER wake_workers AFTER UPDATE ON connectors FOR EACH ROW
    WHEN (NEW.generation <> OLD.generation OR NEW.reached_generation <> OLD.reached_generation
        OR NEW.last_command <> OLD.last_command)
    EXECUTE FUNCTION wake('headgate_workers');

CREATE TRIGGER wake_workers AFTER UPDATE ON leases FOR EACH ROW
    WHEN (NEW.worker_id IS NULL AND OLD.worker_id IS NOT NULL)
    EXECUTE FUNCTION wake('headgate_workers');

-- A worker cannot signal a workflow, so the servers are told when one raises a generation and then waits.
CREATE TRIGGER wake_workflows AFTER UPDATE ON connectors FOR EACH ROW
    WHEN (NEW.generation <> OLD.generation AND (NEW.wanted_topics <> '{}' OR NEW.finished))
    EXECUTE FUNCTION wake('headgate_workflows');

-- Resolved specs and commands.

ALTER TABLE layouts RENAME TO resolved_specs;
ALTER TABLE resolved_specs RENAME layout TO body;
ALTER TABLE resolved_specs RENAME CONSTRAINT layouts_pkey TO resolved_specs_pkey;
ALTER TABLE resolved_specs RENAME CONSTRAINT layouts_connector_id_fkey TO resolved_specs_connector_id_fkey;

ALTER TABLE orders RENAME TO commands;
ALTER TABLE commands RENAME CONSTRAINT orders_pkey TO commands_pkey;
ALTER TABLE commands RENAME CONSTRAINT orders_connector_id_fkey TO commands_connector_id_fkey;

-- Topics.

ALTER TABLE topics RENAME side TO metadata_kind; -- empty unless kind is 'metadata'
ALTER TABLE topics RENAME doomed TO deleting;
ALTER TABLE topics RENAME table_oid TO table_id;
ALTER TABLE topics ALTER table_id TYPE text USING coalesce(nullif(table_id, 0)::text, '');

ALTER TABLE topics
    ADD kind      text NOT NULL DEFAULT 'table' CHECK (kind IN ('table', 'route-only', 'routed', 'metadata')),
    ADD binding   jsonb,                    -- what the names in its table's entry stood for, when that was last checked
    ADD kept_from text NOT NULL DEFAULT '', -- the connector that took its table out of the spec
    ADD hidden_at timestamptz;              -- when its table's rules last came to hide more, unless it was purged since

UPDATE topics SET kind = 'route-only' WHERE name ~ '/';
UPDATE topics SET kind = 'routed', metadata_kind = '' WHERE metadata_kind = 'outlet';
UPDATE topics SET kind = 'metadata' WHERE metadata_kind <> '';

-- A request to delete the records that a topic got before a new snapshot of its tables.
CREATE TABLE purges (
    topic        text COLLATE "C" PRIMARY KEY REFERENCES topics ON DELETE CASCADE,
    connector_id text NOT NULL REFERENCES connectors ON DELETE CASCADE,
    progress     jsonb -- null until the snapshot has been asked for
);
CREATE INDEX ON purges (connector_id);

-- Webhooks and usage.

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

-- Connectors that were deleted before this table existed are counted from the hourly usage: they wrote whatever it
-- holds beyond the totals of the present connector of that name.
INSERT INTO deleted_usage (tenant_id, connector_name, bytes_written, events_written, deleted_at)
SELECT t.id, h.connector_name, greatest(h.bytes - coalesce(c.bytes_written, 0), 0),
    h.events - coalesce(c.events_written, 0), h.last_hour
FROM (
    SELECT tenant_id, connector_name, sum(bytes_written) AS bytes, sum(events_written) AS events, max(hour) AS last_hour
    FROM hourly_usage GROUP BY tenant_id, connector_name
) h
JOIN tenants t ON t.id = h.tenant_id COLLATE "default"
LEFT JOIN connector_details c ON c.tenant_id = t.id AND c.name = h.connector_name
WHERE h.events > coalesce(c.events_written, 0);
