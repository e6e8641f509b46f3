//! Calls over time, and the audit log.

use std::num::NonZeroU32;

use askama::Template;
use axum::extract::State;
use axum::http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use mullion::Admin;
use mullion::store::{AuditFilter, AuditKind, AuditRecord, Verdict};

use super::{Page, render};
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::state::SharedState;
use crate::viewer::Viewer;
use crate::widgets::result_costs::ResultCosts;
use crate::widgets::text;
use crate::widgets::timeline::Timeline;

const RECORDS_PER_PAGE: usize = 50;
/// More than is stored of a call today.
const ARGUMENT_CHARACTERS: u32 = 5000;

const VERDICTS: [Verdict; 3] = [Verdict::Allowed, Verdict::Denied, Verdict::Failed];
const KINDS: [AuditKind; 3] = [AuditKind::Call, AuditKind::Change, AuditKind::SignIn];

struct Range {
    key: &'static str,
    label: &'static str,
    step: SignedDuration,
    steps: u8,
}

const DAY: Range = Range { key: "", label: "24 hours", step: SignedDuration::from_mins(30), steps: 48 };
const RANGES: [Range; 4] = [
    Range { key: "1h", label: "1 hour", step: SignedDuration::from_mins(1), steps: 60 },
    DAY,
    Range { key: "7d", label: "7 days", step: SignedDuration::from_hours(3), steps: 56 },
    Range { key: "90d", label: "90 days", step: SignedDuration::from_hours(36), steps: 60 },
];

#[derive(Template)]
#[template(path = "activity.html")]
struct ActivityPage {
    viewer: Viewer,
    here: PageUrl,
    /// The calls that this replica failed to record.
    lost: u64,
    activity: Result<Activity, Problem>,
}

struct Activity {
    timeline: Timeline,
    result_costs: ResultCosts,
    records: Vec<AuditRecord>,
    older: Option<PageUrl>,
}

pub(super) async fn show(
    State(state): State<SharedState>,
    viewer: Viewer,
    here: PageUrl,
) -> Result<(StatusCode, Page), Problem> {
    let activity = activity(&viewer.admin(None)?, &here).await;
    let lost = if viewer.is_cluster_admin() { state.endpoint.lost_audit_records() } else { 0 };
    Ok((Problem::status_of(&activity), render(&ActivityPage { viewer, here, lost, activity })?))
}

async fn activity(admin: &Admin, here: &PageUrl) -> Result<Activity, Problem> {
    let range = RANGES.into_iter().find(|range| range.key == here.get("range")).unwrap_or(DAY);
    let start = range.start()?;
    let mut filter = AuditFilter::default();
    (filter.since, filter.who) = (Some(start), here.parse("who")?);
    (filter.tenant, filter.action) = (here.parse("tenant")?, here.parse("action")?);
    filter.verdict = VERDICTS.into_iter().find(|verdict| verdict.as_str() == here.get("verdict"));
    (filter.app, filter.kind) = (here.parse("app")?, Some(AuditKind::Call));
    let interval =
        u32::try_from(range.step.as_secs()).and_then(NonZeroU32::try_from).map_err(Problem::internal)?;
    let bins = admin.audit_histogram(filter.clone(), interval).await?;
    let result_costs = ResultCosts::new(admin.result_sizes(filter.clone()).await?);

    filter.kind = KINDS.into_iter().find(|kind| kind.as_str() == here.get("kind"));
    (filter.before_id, filter.argument_characters) = (here.parse("before")?, Some(ARGUMENT_CHARACTERS));
    let mut records = admin.audit(filter, RECORDS_PER_PAGE as u32 + 1).await?;
    let has_older = records.len() > RECORDS_PER_PAGE;
    records.truncate(RECORDS_PER_PAGE);
    Ok(Activity {
        timeline: Timeline::new(start, range.step, range.steps.into(), &bins),
        older: records.last().filter(|_| has_older).map(|last| here.with("before", last.id)),
        result_costs,
        records,
    })
}

/// What to call a request, unless it is a tool call.
fn request_kind(record: &AuditRecord) -> Option<&str> {
    match record.method.as_deref()? {
        "tools/call" => None,
        "resources/read" => Some("resource"),
        "resources/subscribe" => Some("subscription"),
        "prompts/get" => Some("prompt"),
        "completion/complete" => Some("completion"),
        method => Some(method),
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

impl Range {
    /// A round time, such that the last step holds this moment.
    fn start(&self) -> Result<Timestamp, Problem> {
        let step = self.step.as_secs();
        let first = Timestamp::now().as_second() / step + 1 - i64::from(self.steps);
        Timestamp::from_second(first * step).map_err(Problem::internal)
    }
}
