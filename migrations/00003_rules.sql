-- +goose Up

ALTER TABLE topics
    ADD binding   jsonb,                    -- what the names in its table's entry stood for, when that was last checked
    ADD kept_from text NOT NULL DEFAULT '', -- the connector that took its table out of the spec
    ADD hidden_at timestamptz;              -- when its table's rules last came to hide more, unless it was purged since

ALTER TABLE connectors ADD excluded jsonb; -- the tables that excludeTables named, when the spec was last saved

-- A request to delete the records that a topic got before a new copy of its tables.
CREATE TABLE purges (
    topic        text COLLATE "C" PRIMARY KEY REFERENCES topics ON DELETE CASCADE,
    connector_id text NOT NULL REFERENCES connectors ON DELETE CASCADE,
    progress     jsonb -- null until the copy has been ordered
);
CREATE INDEX ON purges (connector_id);
