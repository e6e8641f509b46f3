//! Records of the audit log, as a table.

use askama::Template;
use mullion::store::{AuditKind, AuditRecord};

use super::text;
use crate::page_url::PageUrl;

/// More than is stored of a call today.
pub(crate) const ARGUMENT_CHARACTERS: u32 = 5000;

#[derive(Template)]
#[template(path = "audit_log.html")]
pub(crate) struct AuditLog {
    pub records: Vec<AuditRecord>,
    /// The Activity page that a user's name narrows.
    pub activity: PageUrl,
}

impl askama::filters::HtmlSafe for AuditLog {}

/// What to call a record, unless it is of a tool call.
fn kind(record: &AuditRecord) -> Option<&str> {
    match (record.kind, record.method.as_deref()) {
        (AuditKind::Change, _) => Some("change"),
        (_, None | Some("tools/call")) => None,
        (_, Some("resources/read")) => Some("resource"),
        (_, Some("resources/subscribe")) => Some("subscription"),
        (_, Some("prompts/get")) => Some("prompt"),
        (_, Some("completion/complete")) => Some("completion"),
        (_, method) => method,
    }
}

/// The tenant, the credential and the connection, as far as they are known.
fn connection(AuditRecord { tenant, actor, .. }: &AuditRecord) -> String {
    let parts = [
        tenant.as_ref().map(ToString::to_string),
        Some(actor.via.clone()),
        actor.os_user.clone(),
        actor.key_id.as_deref().map(str::to_owned),
        actor.grant_id.as_ref().map(|id| format!("grant {id}")),
        actor.origin(),
        actor.client.as_deref().map(mullion_wire::visible),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

/// How a request ended, if that says more than its verdict does.
fn outcome_detail(record: &AuditRecord) -> Option<String> {
    let outcome =
        record.outcome.as_deref().filter(|outcome| !matches!(*outcome, "done" | "refused" | "failed"));
    outcome.map(|outcome| outcome.replace('_', " "))
}
