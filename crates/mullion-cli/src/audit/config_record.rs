//! The audit log's record of each config that was taken or rejected.

use std::path::Path;

use mullion::Endpoint;
use mullion::store::{Actor, AuditKind, AuditRecord, Verdict};

use crate::failure::Failure;
use crate::loader::LoadedConfig;
use crate::output::{listed, one_line};
use crate::source::Inputs;

const MAX_CAUSE_CHARACTERS: usize = 500;

pub(crate) fn taken(endpoint: &Endpoint, LoadedConfig { config, source, inputs, .. }: &LoadedConfig) {
    // Said outright, since a variable can change these and leave the digest as it was.
    let recorded = match (config.audit.calls, config.audit.arguments) {
        (Some(false), _) => "calls are not recorded",
        (_, Some(true)) => "calls are recorded with their arguments",
        _ => "calls are recorded",
    };
    let file = describe(&source.path, inputs);
    append(endpoint, "config.load", Verdict::Allowed, format!("{file}; {recorded}"));
}

pub(crate) fn rejected(endpoint: &Endpoint, config: &Path, tried: &Inputs, failure: &Failure) {
    // The first lines say what is wrong and where. The rest quotes the file.
    let report = failure.text().unwrap_or_default();
    let cause = one_line(&report.lines().take(2).collect::<Vec<_>>().join(" "), MAX_CAUSE_CHARACTERS);
    let file = describe(config, tried);
    append(endpoint, "config.reject", Verdict::Failed, format!("{file} was rejected; {cause}"));
}

/// The host, and each file that was read, with its digest.
fn describe(config: &Path, inputs: &Inputs) -> String {
    let shown =
        |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.to_owned()).display().to_string();
    let files = match inputs.digests() {
        [] => shown(config),
        digests => listed(digests.iter().map(|(path, digest)| format!("{} (sha256 {digest})", shown(path)))),
    };
    format!("{files} on {}", whoami::hostname().unwrap_or_default())
}

fn append(endpoint: &Endpoint, action: &str, verdict: Verdict, reason: String) {
    let mut actor = Actor::new("mullion", "config");
    actor.os_user = whoami::username().ok();
    let mut record = AuditRecord::new(AuditKind::Change, actor, action, verdict);
    record.reason = reason;
    endpoint.append_audit(record);
}
