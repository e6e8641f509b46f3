//! Calls over time, and the audit log.

pub(super) mod export;
mod filter;

use askama::Template;
use axum::extract::State;
use axum::http::StatusCode;
use mullion::store::{AuditFilter, AuditKind};

use self::filter::{KINDS, Query, RANGES, VERDICTS};
use super::{Page, render};
use crate::links;
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::state::SharedState;
use crate::viewer::Viewer;
use crate::widgets::audit_log::{ARGUMENT_CHARACTERS, AuditLog};
use crate::widgets::result_costs::ResultCosts;
use crate::widgets::timeline::Timeline;

const RECORDS_PER_PAGE: usize = 50;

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
    /// How the filter was read, where that is not as it was typed.
    hints: Vec<String>,
    /// The page of the one user that it is about.
    person: Option<PageUrl>,
    timeline: Timeline,
    result_costs: ResultCosts,
    log: AuditLog,
    older: Option<PageUrl>,
}

pub(super) async fn show(
    State(state): State<SharedState>,
    viewer: Viewer,
    here: PageUrl,
) -> Result<(StatusCode, Page), Problem> {
    viewer.admin(None)?;
    let activity = activity(&viewer, &here).await;
    let lost = if viewer.is_cluster_admin() { state.endpoint.lost_audit_records() } else { 0 };
    Ok((Problem::status_of(&activity), render(&ActivityPage { viewer, here, lost, activity })?))
}

async fn activity(viewer: &Viewer, here: &PageUrl) -> Result<Activity, Problem> {
    let Query { admin, filter, range, hints, person } = Query::of(viewer, here).await?;
    let of_kind = |kind| {
        let mut narrowed = filter.clone();
        narrowed.kind = Some(kind);
        narrowed
    };
    let (kind, interval) = (filter.kind.unwrap_or(AuditKind::Call), range.interval()?);
    let sizes = async {
        if kind == AuditKind::Call { admin.result_sizes(of_kind(kind)).await } else { Ok(Vec::new()) }
    };
    let refusals = async {
        match filter.kind {
            None => admin.audit_histogram(of_kind(AuditKind::SignIn), interval).await.map(Some),
            Some(_) => Ok(None),
        }
    };
    let mut of_page: AuditFilter = filter.clone();
    (of_page.before_id, of_page.argument_characters) = (here.parse("before")?, Some(ARGUMENT_CHARACTERS));
    let (bins, sizes, refusals, mut records) = tokio::try_join!(
        admin.audit_histogram(of_kind(kind), interval),
        sizes,
        refusals,
        admin.audit(of_page, RECORDS_PER_PAGE as u32 + 1)
    )?;

    let (start, steps) = range.steps_from(filter.since.unwrap_or_default())?;
    let mut timeline = Timeline::new(kind, start, range.step, steps, &bins);
    timeline.refused_sign_ins = refusals.map(|bins| bins.iter().map(|bin| bin.count as usize).sum());
    let has_older = records.len() > RECORDS_PER_PAGE;
    records.truncate(RECORDS_PER_PAGE);
    Ok(Activity {
        hints,
        person: person.map(|who| links::principal(&who, "")),
        timeline,
        result_costs: ResultCosts::new(sizes, here),
        older: records.last().filter(|_| has_older).map(|last| here.with("before", last.id)),
        log: AuditLog { records, activity: here.without("before").without("tools") },
    })
}

fn export_url(here: &PageUrl, format: &str) -> PageUrl {
    let filters = ["range", "who", "app", "action", "tenant", "kind", "verdict"];
    here.keeping("/console/activity/export", &filters).with("format", format)
}
