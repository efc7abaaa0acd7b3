-- +goose Up

-- A request raises a row's generation. Its workflow raises reached_generation once the world matches.
CREATE TABLE tenants (
    id                 text PRIMARY KEY,
    name               text COLLATE "C" NOT NULL UNIQUE,
    state              text NOT NULL DEFAULT 'provisioning',
    reason             text NOT NULL DEFAULT '',
    overrides          jsonb NOT NULL,
    reader_password    bytea NOT NULL, -- sealed
    writer_password    bytea NOT NULL, -- sealed
    generation         bigint NOT NULL DEFAULT 1,
    reached_generation bigint NOT NULL DEFAULT 0,
    created_at         timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON tenants (id) WHERE reached_generation < generation;

CREATE TABLE api_keys (
    hash       bytea PRIMARY KEY,
    tenant_id  text NOT NULL REFERENCES tenants ON DELETE CASCADE,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON api_keys (tenant_id);

-- A worker's leases last as long as its row.
CREATE TABLE workers (
    id      text PRIMARY KEY,
    seen_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE connectors (
    id                 text PRIMARY KEY,
    tenant_id          text NOT NULL REFERENCES tenants,
    name               text COLLATE "C" NOT NULL,
    spec               jsonb NOT NULL, -- without its secrets
    source             bytea NOT NULL, -- spec.source with them, sealed
    desired            text NOT NULL DEFAULT 'running' CHECK (desired IN ('running', 'paused', 'deleted')),
    delete_topics      boolean NOT NULL DEFAULT false,
    abandon_source     boolean NOT NULL DEFAULT false,
    generation         bigint NOT NULL DEFAULT 1,
    reached_generation bigint NOT NULL DEFAULT 0,
    provisioned        boolean NOT NULL DEFAULT false,
    worker_id          text REFERENCES workers ON DELETE SET NULL,
    state              text NOT NULL DEFAULT 'provisioning',
    reason             text NOT NULL DEFAULT '',
    wal                jsonb NOT NULL DEFAULT '{}',
    copy               jsonb,
    current_as_of      timestamptz NOT NULL DEFAULT now(),
    reported_at        timestamptz NOT NULL DEFAULT now(),
    created_at         timestamptz NOT NULL DEFAULT now(),
    UNIQUE (tenant_id, name)
);
CREATE INDEX ON connectors (worker_id);
CREATE INDEX ON connectors (id) WHERE reached_generation < generation;

-- The ledger. A slot or publication is entered once it is seen not to exist, and before it is made.
-- Nothing else on a source is ever dropped.
CREATE TABLE source_objects (
    connector_id text NOT NULL REFERENCES connectors ON DELETE CASCADE,
    kind         text NOT NULL CHECK (kind IN ('slot', 'publication')),
    name         text NOT NULL,
    PRIMARY KEY (connector_id, kind)
);

-- The map from tables to topics, and the topics' ledger.
CREATE TABLE topics (
    name         text COLLATE "C" PRIMARY KEY,
    tenant_id    text NOT NULL REFERENCES tenants ON DELETE CASCADE,
    connector_id text REFERENCES connectors ON DELETE SET NULL, -- null once it is kept from a deleted connector
    table_oid    oid NOT NULL,
    table_schema text NOT NULL,
    table_name   text NOT NULL,
    partitions   integer NOT NULL,
    compact      boolean NOT NULL,
    claimed      boolean NOT NULL DEFAULT false, -- seen not to exist, so ours to make and delete
    used         boolean NOT NULL DEFAULT false  -- a connector has been provisioned with it
);
CREATE UNIQUE INDEX ON topics (translate(name, '.', '_'));
CREATE INDEX ON topics (tenant_id);
CREATE INDEX ON topics (connector_id);

-- +goose StatementBegin
CREATE FUNCTION wake_workers() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NOTIFY headgate_workers;
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER wake_workers AFTER UPDATE ON connectors FOR EACH ROW
    WHEN (NEW.generation <> OLD.generation OR NEW.reached_generation <> OLD.reached_generation
        OR NEW.worker_id IS NULL AND OLD.worker_id IS NOT NULL)
    EXECUTE FUNCTION wake_workers();
