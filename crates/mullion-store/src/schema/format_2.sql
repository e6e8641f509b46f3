-- A dump that is loaded over the tables must not add a second row.
CREATE UNIQUE INDEX mullion_meta_one_row ON mullion_meta ((format > 0));

-- The migration moves these records into the new table, and then drops this one.
DROP INDEX mullion_audit_by_time;
ALTER TABLE mullion_audit RENAME TO mullion_audit_blocks;

-- One row for each change and each request. Operators query it, so its columns are in the manual.
CREATE TABLE mullion_audit (
    id {serial_key},
    time {time} NOT NULL,
    kind TEXT NOT NULL,
    who TEXT NOT NULL,
    via TEXT NOT NULL,
    os_user TEXT,
    tenant TEXT,
    app TEXT,
    method TEXT,
    action {text_in_byte_order} NOT NULL,
    verdict TEXT NOT NULL,
    outcome TEXT,
    reason TEXT NOT NULL,
    duration_us BIGINT NOT NULL,
    result_bytes BIGINT,
    uncut_bytes BIGINT,
    name TEXT,
    key_id TEXT,
    grant_id TEXT,
    address TEXT,
    forwarded_for TEXT,
    client TEXT,
    count BIGINT,
    arguments TEXT
);
CREATE INDEX mullion_audit_by_time ON mullion_audit (time{then_id});
-- Nearly every row is of an allowed call, so an index would not help to find those.
CREATE INDEX mullion_audit_by_kind ON mullion_audit (kind{then_id}) WHERE kind <> 'call';
CREATE INDEX mullion_audit_by_verdict ON mullion_audit (verdict{then_id}) WHERE verdict = 'denied' OR verdict = 'failed';
CREATE INDEX mullion_audit_by_tenant ON mullion_audit (tenant{then_id});
CREATE INDEX mullion_audit_by_app ON mullion_audit (app{then_id});
CREATE INDEX mullion_audit_by_action ON mullion_audit (action{then_id});
CREATE INDEX mullion_audit_by_who ON mullion_audit (who{then_id});

-- The digests of the single-use ids that have been used, and when each expires, in seconds since 1970.
CREATE TABLE mullion_spent_ids (
    sha256 {bytes} PRIMARY KEY,
    expires BIGINT NOT NULL
);
CREATE INDEX mullion_spent_ids_by_expiry ON mullion_spent_ids (expires);

-- What one replica leaves for the others for a short while, such as the outcome of a call from the console. Times are
-- in microseconds since 1970.
CREATE TABLE mullion_notes (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    expires BIGINT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX mullion_notes_by_owner ON mullion_notes (owner, expires);

-- Results that were cut, kept whole for their callers. Times are in microseconds since 1970.
CREATE TABLE mullion_results (
    id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    caller TEXT NOT NULL,
    is_delegated BIGINT NOT NULL,
    app TEXT,
    tool TEXT NOT NULL,
    token_limit BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    space BIGINT NOT NULL,
    created BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    text {bytes} NOT NULL
);
CREATE INDEX mullion_results_by_caller ON mullion_results (tenant, caller, is_delegated, created, space);

-- On whose authority a record was set. Format 1 knew that of keys alone, so the rest counts as the cluster's.
ALTER TABLE mullion_entries ADD COLUMN set_by TEXT NOT NULL DEFAULT 'cluster';
UPDATE mullion_entries SET set_by = 'tenant' WHERE body LIKE '{"key":%"confined":true%';

-- Calls that wait, or waited, for a person. Times are in milliseconds since 1970. The digest stands for the
-- caller, the action, its arguments and whose approval it needs.
CREATE TABLE mullion_approvals (
    id TEXT PRIMARY KEY,
    call_digest TEXT NOT NULL,
    tenant TEXT NOT NULL,
    caller TEXT NOT NULL,
    caller_name TEXT,
    key_makers TEXT NOT NULL,
    caller_groups TEXT NOT NULL,
    app TEXT NOT NULL,
    tool TEXT NOT NULL,
    local_name TEXT NOT NULL,
    is_read_only BIGINT NOT NULL,
    approval TEXT NOT NULL,
    cause TEXT NOT NULL,
    state TEXT NOT NULL,
    created BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    answered_by TEXT,
    reason TEXT,
    arguments TEXT NOT NULL
);
CREATE INDEX mullion_approvals_by_call ON mullion_approvals (call_digest);
CREATE INDEX mullion_approvals_by_caller ON mullion_approvals (tenant, caller, created);
CREATE INDEX mullion_approvals_by_time ON mullion_approvals (created);

-- People's grants to OAuth clients, and their sessions, whose client is ''. Times are in milliseconds since 1970.
CREATE TABLE mullion_grants (
    id TEXT PRIMARY KEY,
    who TEXT NOT NULL,
    tenant TEXT NOT NULL,
    client TEXT NOT NULL,
    expires BIGINT NOT NULL,
    version BIGINT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX mullion_grants_by_who ON mullion_grants (who);
CREATE INDEX mullion_grants_by_client ON mullion_grants (client);
CREATE INDEX mullion_grants_by_expiry ON mullion_grants (expires);

-- The OAuth clients that have registered themselves.
CREATE TABLE mullion_oauth_clients (
    id TEXT PRIMARY KEY,
    created BIGINT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX mullion_oauth_clients_by_time ON mullion_oauth_clients (created);
