-- One row. A commit updates it first, which puts all commits in one order.
CREATE TABLE mullion_meta (
    format BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    last_rule BIGINT NOT NULL
);
INSERT INTO mullion_meta VALUES (1, 0, 0);

-- The recent revisions: those that a follower can catch up from. The random stamp tells a revision
-- from another of the same number that a restored backup has undone.
CREATE TABLE mullion_revisions (
    revision BIGINT PRIMARY KEY,
    stamp BIGINT NOT NULL
);
INSERT INTO mullion_revisions VALUES (0, 0);

-- Installs, bindings, memberships, rules, keys and pins, each as JSON, with the revision that last
-- touched it. A removed entry stays, marked, until no follower can need it, so this is the change feed too.
CREATE TABLE mullion_entries (
    name TEXT PRIMARY KEY,
    app TEXT NOT NULL,
    body TEXT NOT NULL,
    revision BIGINT NOT NULL,
    removed BIGINT NOT NULL
);
CREATE INDEX mullion_entries_by_revision ON mullion_entries (removed, revision);
CREATE INDEX mullion_entries_by_app ON mullion_entries (app) WHERE app <> '';

-- Values of trees, workflows and secrets, each kind in a space of its own. Keys are bytes, so that both
-- databases order them alike and take any character.
CREATE TABLE mullion_cells (
    space TEXT NOT NULL,
    tenant TEXT NOT NULL,
    app TEXT NOT NULL,
    collection TEXT NOT NULL,
    key {bytes} NOT NULL,
    value {bytes} NOT NULL,
    PRIMARY KEY (space, tenant, app, collection, key)
);

-- Blocks of records: each is a JSON array, with the span of their times in microseconds and their number.
CREATE TABLE mullion_audit (
    id {serial_key},
    oldest BIGINT NOT NULL,
    newest BIGINT NOT NULL,
    size BIGINT NOT NULL,
    records TEXT NOT NULL
);
CREATE INDEX mullion_audit_by_time ON mullion_audit (oldest);
