//! The audit log's record of each config that was taken or rejected.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use mullion::Endpoint;
use mullion::store::{Actor, AuditKind, AuditRecord, Digest, Verdict};

use crate::failure::Failure;
use crate::loader::LoadedConfig;
use crate::output::{listed, one_line};
use crate::source::{Inputs, read_text};

const MAX_CAUSE_CHARACTERS: usize = 500;

pub(crate) fn taken(endpoint: &Endpoint, LoadedConfig { config, source, inputs, .. }: &LoadedConfig) {
    // Said outright, since a variable can change these and leave the digest as it was.
    let recorded = match (config.audit.calls, config.audit.arguments) {
        (Some(false), _) => "calls are not recorded",
        (_, Some(true)) => "calls are recorded with their arguments",
        _ => "calls are recorded",
    };
    let file = describe(&source.path, Some(source.own_text()), inputs);
    append(endpoint, "config.load", Verdict::Allowed, format!("{file}; {recorded}"));
}

/// `last_good` says which files it includes.
pub(crate) fn rejected(endpoint: &Endpoint, last_good: &LoadedConfig, failure: &Failure) {
    // The first lines say what is wrong and where. The rest quotes the file.
    let report = failure.text().unwrap_or_default();
    let cause = one_line(&report.lines().take(2).collect::<Vec<_>>().join(" "), MAX_CAUSE_CHARACTERS);
    let path = &last_good.source.path;
    let file = describe(path, read_text(path).ok().as_deref(), &last_good.inputs);
    append(endpoint, "config.reject", Verdict::Failed, format!("{file} was rejected; {cause}"));
}

/// The host, and each file with its digest. The other inputs hold secrets, which a digest would help to guess.
fn describe(path: &Path, text: Option<&str>, inputs: &Inputs) -> String {
    let with_digest = |path: &Path, text: Option<&str>| {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let digest = text.map(|text| format!(" (sha256 {})", Digest::of(text)));
        format!("{}{}", path.display(), digest.unwrap_or_default())
    };
    let is_policy =
        |file: &PathBuf| file.extension().is_some_and(|ending| ending == "toml" || ending == "lock");
    let others = inputs.paths().filter(is_policy).collect::<BTreeSet<_>>().into_iter();
    let others = others.filter_map(|file| Some(with_digest(&file, Some(&read_text(&file).ok()?))));
    let files = listed([with_digest(path, text)].into_iter().chain(others));
    format!("{files} on {}", whoami::hostname().unwrap_or_default())
}

fn append(endpoint: &Endpoint, action: &str, verdict: Verdict, reason: String) {
    let mut actor = Actor::new("mullion", "config");
    actor.os_user = whoami::username().ok();
    let mut record = AuditRecord::new(AuditKind::Change, actor, action, verdict);
    record.reason = reason;
    endpoint.append_audit(record);
}
