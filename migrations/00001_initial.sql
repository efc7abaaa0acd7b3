-- +goose Up

CREATE TABLE plans (
    name   text COLLATE "C" PRIMARY KEY,
    limits jsonb NOT NULL
);
INSERT INTO plans VALUES ('default', '{}');

-- A request raises a row's generation. Its workflow raises reached_generation once the world matches.
CREATE TABLE tenants (
    id                 text PRIMARY KEY,
    name               text COLLATE "C" NOT NULL UNIQUE,
    state              text NOT NULL DEFAULT 'provisioning',
    reason             text NOT NULL DEFAULT '',
    suspended          boolean NOT NULL DEFAULT false,
    plan               text COLLATE "C" NOT NULL REFERENCES plans,
    plan_limits        jsonb NOT NULL, -- a copy, so that one generation stands for all of the limits
    overrides          jsonb NOT NULL,
    group_prefixes     text[] NOT NULL DEFAULT '{}',
    topic_prefixes     text[] NOT NULL DEFAULT '{}',
    networks           text[] NOT NULL DEFAULT '{}',
    generation         bigint NOT NULL DEFAULT 1,
    reached_generation bigint NOT NULL DEFAULT 0,
    storage_credit     bigint NOT NULL DEFAULT 0,           -- deleted, and still on the brokers' disks
    cleanup_due        timestamptz NOT NULL DEFAULT 'epoch', -- by when the brokers will have freed it
    storage_alert      integer NOT NULL DEFAULT 0,          -- the percentage last announced
    metered_at         timestamptz,
    sweep_claim        timestamptz NOT NULL DEFAULT 'epoch', -- until when a sweep has the tenant
    created_at         timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON tenants (id) WHERE reached_generation < generation;
CREATE INDEX ON tenants (plan);

CREATE TABLE api_keys (
    id           text PRIMARY KEY,
    hash         bytea NOT NULL UNIQUE,
    tenant_id    text NOT NULL, -- empty for the operator's
    name         text NOT NULL,
    read_only    boolean NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT now(),
    last_used_at timestamptz,
    expires_at   timestamptz
);
CREATE INDEX ON api_keys (tenant_id);

-- A browser's sign-in. It is good only while its key is.
CREATE TABLE sessions (
    hash       bytea PRIMARY KEY,
    key_hash   bytea NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX ON sessions (key_hash, expires_at);

-- A row outlives its expiry until the user is gone from Kafka.
CREATE TABLE kafka_users (
    id         text PRIMARY KEY,
    tenant_id  text NOT NULL REFERENCES tenants ON DELETE CASCADE,
    role       text NOT NULL CHECK (role IN ('reader', 'writer')),
    name       text NOT NULL,
    username   text NOT NULL UNIQUE,
    password   bytea NOT NULL,                -- sealed
    supplied   boolean NOT NULL,              -- the operator made it
    claimed    boolean NOT NULL,              -- ours, or seen to reach nothing of others': its rights are ours to set
    ready      boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz
);
CREATE INDEX ON kafka_users (tenant_id);

-- A worker's leases last as long as its row.
CREATE TABLE workers (
    id         text PRIMARY KEY,
    host       text NOT NULL,
    version    text NOT NULL,
    started_at timestamptz NOT NULL DEFAULT now(),
    seen_at    timestamptz NOT NULL DEFAULT now()
);

-- A connector's generations, epochs and orders are compared with those in its checkpoint. They follow the
-- clock, so that none is used again after this database has been restored.
CREATE FUNCTION next_serial(latest bigint) RETURNS bigint LANGUAGE sql STABLE
    AS 'SELECT greatest(latest + 1, (extract(epoch FROM statement_timestamp()) * 1000)::bigint)';

CREATE TABLE connectors (
    id                 text PRIMARY KEY,
    tenant_id          text NOT NULL REFERENCES tenants,
    name               text COLLATE "C" NOT NULL,
    spec               jsonb NOT NULL, -- without its secrets
    source             bytea NOT NULL, -- the parts of the spec that have them, sealed
    namespace          jsonb NOT NULL, -- the tenant's, when the connector was made
    connect            jsonb,          -- what Kafka Connect's API shows of it, if that made the spec
    desired            text NOT NULL DEFAULT 'running' CHECK (desired IN ('running', 'paused', 'deleted')),
    delete_topics      boolean NOT NULL DEFAULT false,
    abandon_source     boolean NOT NULL DEFAULT false,
    generation         bigint NOT NULL DEFAULT 1,
    reached_generation bigint NOT NULL DEFAULT 0,
    provisioned        boolean NOT NULL DEFAULT false,
    suspended          boolean NOT NULL DEFAULT false, -- a copy of the tenant's
    gap                text NOT NULL DEFAULT '',       -- why it needs a copy
    drop_reason        text NOT NULL DEFAULT '',       -- why the sweep wants its slot dropped
    epoch              bigint NOT NULL DEFAULT 0,      -- rises when it begins anew after a gap or a drain
    attached           boolean NOT NULL DEFAULT false, -- this epoch goes on from a drain
    rebuild            boolean NOT NULL DEFAULT false, -- the last epoch's slot and publication have yet to go
    finished           boolean NOT NULL DEFAULT false, -- it is drained, or has made the copy that it was for
    outdated           boolean NOT NULL DEFAULT false, -- its layout has yet to follow the spec and the topics
    held               boolean NOT NULL DEFAULT false, -- and must not run meanwhile
    reselect           boolean NOT NULL DEFAULT false, -- the spec may match tables that have no topic
    runnable           boolean NOT NULL GENERATED ALWAYS AS
        (desired = 'running' AND provisioned AND NOT suspended AND NOT finished AND NOT held AND gap = '' AND drop_reason = '') STORED,
    signal_table       oid NOT NULL DEFAULT 0,
    skipped            json,
    unrouted           text NOT NULL DEFAULT '',       -- the worker's fingerprint of such tables, when last acted on
    unrouted_at        timestamptz NOT NULL DEFAULT 'epoch',
    wanted_topics      text[] NOT NULL DEFAULT '{}',   -- the outlets that its engine waits for
    denial             jsonb NOT NULL DEFAULT '{}',
    spec_revision      bigint NOT NULL DEFAULT 0,      -- the generation at which the spec was last changed
    layout_revision    bigint NOT NULL DEFAULT 0,
    reported_revision  bigint NOT NULL DEFAULT 0,      -- that under which the state was reported
    running_revision   bigint NOT NULL DEFAULT 0,      -- that of the checkpoint
    last_order         bigint NOT NULL DEFAULT 0,
    copy_order         bigint NOT NULL DEFAULT 0,      -- the last that asks for a copy
    taken_order        bigint NOT NULL DEFAULT 0,
    last_notice        bigint NOT NULL DEFAULT 0,
    worker_id          text REFERENCES workers ON DELETE SET NULL,
    state              text NOT NULL DEFAULT 'provisioning',
    reason             text NOT NULL DEFAULT '',
    row_data           text NOT NULL DEFAULT '', -- the part of the reason that is the tenant's data
    holdup             text NOT NULL DEFAULT '', -- why its workflow does not get on
    announced          text NOT NULL DEFAULT '', -- the state last told in the activity
    slot               jsonb NOT NULL DEFAULT '{}',
    watch              jsonb NOT NULL DEFAULT '{}',
    bytes_written      bigint NOT NULL DEFAULT 0,
    events_written     bigint NOT NULL DEFAULT 0,
    copy               jsonb,
    tables             json,
    current_as_of      timestamptz NOT NULL DEFAULT now(),
    reported_at        timestamptz NOT NULL DEFAULT now(),
    created_at         timestamptz NOT NULL DEFAULT now(),
    UNIQUE (tenant_id, name)
);
CREATE INDEX ON connectors (worker_id);
CREATE INDEX ON connectors (id) WHERE reached_generation < generation;

-- What a worker runs. The workflow saves it once all that it names exists.
CREATE TABLE layouts (
    connector_id text PRIMARY KEY REFERENCES connectors ON DELETE CASCADE,
    layout       json NOT NULL
);

-- A row lasts until the checkpoint has taken it.
CREATE TABLE orders (
    connector_id text NOT NULL REFERENCES connectors ON DELETE CASCADE,
    serial       bigint NOT NULL,
    body         json NOT NULL,
    PRIMARY KEY (connector_id, serial)
);

CREATE TABLE verifications (
    connector_id text NOT NULL REFERENCES connectors ON DELETE CASCADE,
    id           text NOT NULL,
    repair       boolean NOT NULL,
    result       json, -- null if it has yet to end, or was cut short
    created_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
    finished_at  timestamptz,
    PRIMARY KEY (connector_id, id)
);

-- The ledger. A slot or publication is entered once it is seen not to exist, and before it is made.
-- Nothing else on a source is ever dropped.
CREATE TABLE source_objects (
    connector_id text NOT NULL REFERENCES connectors ON DELETE CASCADE,
    kind         text NOT NULL CHECK (kind IN ('slot', 'publication')),
    name         text NOT NULL,
    PRIMARY KEY (connector_id, kind)
);
CREATE INDEX ON source_objects (name);

-- The map from tables to topics, and the topics' ledger. Where transforms choose the topics, a table's
-- row is named <connector id>/<its route's topic> and is never made, and the topics are of the side 'outlet'.
CREATE TABLE topics (
    name           text COLLATE "C" PRIMARY KEY,
    tenant_id      text NOT NULL REFERENCES tenants ON DELETE CASCADE,
    connector_id   text REFERENCES connectors ON DELETE SET NULL, -- null once it is kept from a deleted connector
    connector_name text NOT NULL,
    side           text NOT NULL, -- empty for a table's
    table_oid      oid NOT NULL,
    table_schema   text NOT NULL,
    table_name     text NOT NULL,
    choice         jsonb NOT NULL,
    discovered     boolean NOT NULL,
    partitions     integer NOT NULL,
    compact        boolean NOT NULL,
    claimed        boolean NOT NULL DEFAULT false, -- seen not to exist, so ours to make and delete
    adopted        boolean NOT NULL DEFAULT false, -- seen to exist at a takeover, and claimed all the same
    used           boolean NOT NULL DEFAULT false, -- a connector has been provisioned with it
    doomed         boolean NOT NULL DEFAULT false, -- kept, and now to be deleted
    bytes          bigint NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX ON topics (translate(name, '.', '_'));
CREATE INDEX ON topics (tenant_id);
CREATE INDEX ON topics (connector_id);

-- Usage, samples and activity have no foreign key: usage outlives its tenant, and all are deleted in batches.
CREATE TABLE hourly_usage (
    hour           timestamptz NOT NULL,
    tenant_id      text COLLATE "C" NOT NULL,
    connector_name text COLLATE "C" NOT NULL,
    tenant_name    text NOT NULL,
    storage_bytes  bigint NOT NULL DEFAULT 0,
    bytes_written  bigint NOT NULL DEFAULT 0,
    events_written bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (hour, tenant_id, connector_name)
);
CREATE INDEX ON hourly_usage (tenant_id, hour, connector_name);

CREATE TABLE samples (
    connector_id   text NOT NULL,
    at             timestamptz NOT NULL,
    reported_at    timestamptz NOT NULL, -- when the counts were true
    events_written bigint NOT NULL,
    bytes_written  bigint NOT NULL,
    lag_seconds    float8 NOT NULL,
    retained_bytes bigint NOT NULL,
    PRIMARY KEY (connector_id, at)
);
CREATE INDEX ON samples (at);

CREATE TABLE activity (
    id             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at             timestamptz NOT NULL DEFAULT now(),
    tenant_id      text NOT NULL, -- empty for what the operator alone sees
    tenant_name    text NOT NULL,
    connector_name text NOT NULL,
    kind           text NOT NULL,
    actor          text NOT NULL,
    message        text NOT NULL
);
CREATE INDEX ON activity (at);
CREATE INDEX ON activity (tenant_id, id);
CREATE INDEX ON activity (tenant_id, kind, at);

CREATE TABLE webhooks (
    id          text PRIMARY KEY,
    tenant_id   text NOT NULL REFERENCES tenants ON DELETE CASCADE,
    host        text NOT NULL,
    target      bytea NOT NULL, -- the URL and the signing secret, sealed
    kinds       text[] NOT NULL,
    created_at  timestamptz NOT NULL DEFAULT now(),
    last_try_at timestamptz,
    last_error  text NOT NULL DEFAULT ''
);
CREATE INDEX ON webhooks (tenant_id);

-- Written with an alert, and deleted once Temporal has the workflow that delivers it.
CREATE TABLE deliveries (
    activity_id bigint NOT NULL,
    webhook_id  text NOT NULL,
    PRIMARY KEY (activity_id, webhook_id)
);

-- +goose StatementBegin
CREATE FUNCTION wake() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify(TG_ARGV[0], '');
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER wake_workers AFTER UPDATE ON connectors FOR EACH ROW
    WHEN (NEW.generation <> OLD.generation OR NEW.reached_generation <> OLD.reached_generation
        OR NEW.last_order <> OLD.last_order OR NEW.worker_id IS NULL AND OLD.worker_id IS NOT NULL)
    EXECUTE FUNCTION wake('headgate_workers');

CREATE TRIGGER wake_workers AFTER UPDATE ON tenants FOR EACH ROW
    WHEN (NEW.generation <> OLD.generation OR NEW.storage_credit <> OLD.storage_credit)
    EXECUTE FUNCTION wake('headgate_workers');

CREATE TRIGGER wake_workflows AFTER UPDATE OF wanted_topics, finished ON connectors FOR EACH ROW WHEN (NEW.wanted_topics <> '{}' OR NEW.finished)
    EXECUTE FUNCTION wake('headgate_workflows');
