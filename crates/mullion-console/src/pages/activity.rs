//! Calls over time, and the audit log.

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
use crate::widgets::text;
use crate::widgets::timeline::{Sample, Timeline};

const RECORDS_PER_PAGE: usize = 50;
/// The most calls that the charts are drawn from.
const CHARTED_CALLS: usize = 100_000;
const CALLS_PER_READ: usize = 5000;

const VERDICTS: [Verdict; 3] = [Verdict::Allowed, Verdict::Denied, Verdict::Failed];
const KINDS: [AuditKind; 2] = [AuditKind::Call, AuditKind::Change];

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
    is_partial: bool,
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
    let samples = samples(admin, filter.clone()).await?;

    filter.kind = KINDS.into_iter().find(|kind| kind.as_str() == here.get("kind"));
    filter.before_id = here.parse("before")?;
    let mut records = admin.audit(filter, RECORDS_PER_PAGE as u32 + 1).await?;
    let has_older = records.len() > RECORDS_PER_PAGE;
    records.truncate(RECORDS_PER_PAGE);
    Ok(Activity {
        timeline: Timeline::new(start, range.step, range.steps.into(), &samples),
        is_partial: samples.len() >= CHARTED_CALLS,
        older: records.last().filter(|_| has_older).map(|last| here.with("before", last.id)),
        records,
    })
}

/// The newest calls that match. They are read in batches, since a record can hold a call's arguments.
async fn samples(admin: &Admin, mut filter: AuditFilter) -> Result<Vec<Sample>, Problem> {
    filter.kind = Some(AuditKind::Call);
    let mut samples = Vec::new();
    loop {
        let batch = admin.audit(filter.clone(), CALLS_PER_READ as u32).await?;
        samples.extend(batch.iter().map(Sample::from));
        if batch.len() < CALLS_PER_READ || samples.len() >= CHARTED_CALLS {
            return Ok(samples);
        }
        filter.before_id = batch.last().map(|record| record.id);
    }
}

impl Range {
    /// A round time, such that the last step holds this moment.
    fn start(&self) -> Result<Timestamp, Problem> {
        let step = self.step.as_secs();
        let first = Timestamp::now().as_second() / step + 1 - i64::from(self.steps);
        Timestamp::from_second(first * step).map_err(Problem::internal)
    }
}
