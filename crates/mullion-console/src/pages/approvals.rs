//! The calls that wait for a person: those that the viewer made or may answer and, for an admin, all within reach.

use askama::Template;
use axum::Form;
use axum::extract::{Path, State};
use axum::response::Redirect;
use mullion::guard::Approval;
use mullion::store::{ApprovalRequest, ApprovalState};
use mullion::{ApprovalError, Approvals};
use serde::Deserialize;

use super::{Page, render};
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::state::SharedState;
use crate::viewer::Viewer;
use crate::widgets::pager::Paged;
use crate::widgets::{json, text};

const WAITING_PER_PAGE: usize = 10;
const HISTORY_PER_PAGE: usize = 25;
const HISTORY: usize = 200;
const NEEDS_CREDENTIAL: &str = "any program on this machine could have opened this session, so it answers no approvals: \
    sign in with a key, or use `mullion approval approve`";

#[derive(Template)]
#[template(path = "approvals.html")]
struct ApprovalsPage {
    viewer: Viewer,
    here: PageUrl,
    cards: Paged<Card>,
    /// `None` on the page of one request.
    history: Option<Paged<ApprovalRequest>>,
}

struct Card {
    request: ApprovalRequest,
    /// Why the viewer cannot answer it.
    obstacle: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct AnswerForm {
    answer: Answer,
    #[serde(default)]
    reason: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Answer {
    Approve,
    Reject,
}

pub(super) async fn list(
    State(state): State<SharedState>,
    viewer: Viewer,
    here: PageUrl,
) -> Result<Page, Problem> {
    let own = state.endpoint.approvals(&viewer.caller)?;
    let (waiting, history) = match viewer.admin(None) {
        Ok(admin) => (admin.waiting_approvals().await?, admin.approval_history(HISTORY).await?),
        Err(_) => (own.waiting().await?, own.history(HISTORY).await?),
    };
    let cards = Paged::new(waiting, WAITING_PER_PAGE, "request", &here, "page")
        .map(|request| Card::new(request, &own, &viewer));
    let history = Some(Paged::new(history, HISTORY_PER_PAGE, "request", &here, "history"));
    render(&ApprovalsPage { viewer, here, cards, history })
}

/// Where the link that a caller is given leads.
pub(super) async fn show(
    State(state): State<SharedState>,
    viewer: Viewer,
    here: PageUrl,
    Path(id): Path<String>,
) -> Result<Page, Problem> {
    let own = state.endpoint.approvals(&viewer.caller)?;
    let request = match (own.get(&id).await, viewer.admin(None)) {
        (Err(ApprovalError::NotFound(_)), Ok(admin)) => admin.approval(&id).await?,
        (found, _) => found?,
    };
    let cards = Paged::new(vec![Card::new(request, &own, &viewer)], 1, "request", &here, "page");
    render(&ApprovalsPage { viewer, here, cards, history: None })
}

pub(super) async fn answer(
    State(state): State<SharedState>,
    viewer: Viewer,
    here: PageUrl,
    Path(id): Path<String>,
    Form(AnswerForm { answer, reason }): Form<AnswerForm>,
) -> Result<Redirect, Problem> {
    let own = state.endpoint.approvals(&viewer.caller)?;
    if !viewer.has_credential {
        return Err(Problem::forbidden(NEEDS_CREDENTIAL));
    }
    match answer {
        Answer::Approve => own.approve(&id).await?,
        Answer::Reject => own.reject(&id, Some(&reason)).await?,
    };
    Ok(here.redirect())
}

impl Card {
    fn new(request: ApprovalRequest, own: &Approvals, viewer: &Viewer) -> Self {
        let obstacle = own.may_answer(&request).err().map(|error| match error {
            ApprovalError::NotFound(_) => "you are not among its approvers in its tenant".to_owned(),
            other => other.to_string(),
        });
        Self {
            request,
            obstacle: obstacle.or_else(|| (!viewer.has_credential).then(|| NEEDS_CREDENTIAL.to_owned())),
        }
    }
}

fn badge_class(state: &ApprovalState) -> &'static str {
    match state {
        ApprovalState::Waiting => "warn",
        ApprovalState::Approved | ApprovalState::Used => "good",
        ApprovalState::Rejected => "bad",
        _ => "off",
    }
}

fn needs(approval: &Approval) -> String {
    match approval {
        Approval::Confirm => "the caller's own confirmation".to_owned(),
        approvers => approvers.to_string(),
    }
}

impl From<ApprovalError> for Problem {
    fn from(error: ApprovalError) -> Self {
        match error {
            ApprovalError::NotFound(_) => Self::not_found(error),
            ApprovalError::NotWaiting(_) => Self::invalid(error),
            ApprovalError::Store(_) => Self::unavailable(error),
            _ => Self::forbidden(error),
        }
    }
}
