-- +goose Up

-- A session by single sign-on has a person in place of a key, and key_hash then stands for that person.
ALTER TABLE sessions
    ADD person text NOT NULL DEFAULT '',
    ADD groups text[] NOT NULL DEFAULT '{}'; -- those that had a role
