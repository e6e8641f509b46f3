//! Seeing and answering the calls that wait for a person. No MCP tool reaches this, since a model would call it.

use std::sync::Arc;

use mullion_guard::{Approval, Guard};
use mullion_store::{ApprovalRequest, ApprovalState, Store};

use super::Endpoint;
use crate::caller::Caller;
use crate::catalogue::AppRecord;
use crate::decision::AccessContext;

/// The most waiting requests that are listed, newest first.
pub(crate) const MAX_LISTED: usize = 1000;
const MAX_REASON_CHARS: usize = 1000;

/// One person's view of the requests for approval in their tenant: those that they made, or may answer.
pub struct Approvals {
    access: AccessContext,
    store: Store,
}

/// Why a request was not shown or answered.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ApprovalError {
    /// There is no such request, or it is not this person's to see.
    #[error(
        "there is no request {0:?} that this user may see in this tenant; one of another tenant is answered from there"
    )]
    NotFound(String),
    /// The person may not answer it.
    #[error("{0}")]
    Forbidden(String),
    /// It no longer waits.
    #[error("the request is {0}, and can no longer be answered")]
    NotWaiting(ApprovalState),
    /// The policy has changed since it was made, so that an approval would let nothing run. It can still be rejected.
    #[error("the request is outdated: {0}")]
    Outdated(&'static str),
    /// The endpoint was given no store.
    #[error("the endpoint has no store")]
    NoStore,
    /// The store failed.
    #[error(transparent)]
    Store(#[from] mullion_store::Error),
}

impl Endpoint {
    /// The requests for approval, as `person` may see and answer them at this moment.
    pub fn approvals(&self, person: &Caller) -> Result<Approvals, ApprovalError> {
        let access = AccessContext::new(&self.runtime, &person.clone().into());
        let access = access.map_err(|error| ApprovalError::Forbidden(error.message))?;
        Ok(Approvals { access, store: self.runtime.store.clone().ok_or(ApprovalError::NoStore)? })
    }
}

impl Approvals {
    /// The requests that wait, newest first.
    pub async fn waiting(&self) -> Result<Vec<ApprovalRequest>, ApprovalError> {
        self.list(true, MAX_LISTED).await
    }

    /// The newest `limit` of those that were answered or have expired.
    pub async fn history(&self, limit: usize) -> Result<Vec<ApprovalRequest>, ApprovalError> {
        self.list(false, limit).await
    }

    /// The request with this id.
    pub async fn get(&self, id: &str) -> Result<ApprovalRequest, ApprovalError> {
        let request = self.store.approval(&id.trim().to_ascii_lowercase()).await?;
        request.filter(|request| self.may_see(request)).ok_or_else(|| ApprovalError::NotFound(id.to_owned()))
    }

    /// Whether the person may approve `request`, or why not.
    pub fn may_answer(&self, request: &ApprovalRequest) -> Result<(), ApprovalError> {
        self.may_reject(request)?;
        self.why_outdated(request).map_or(Ok(()), |why| Err(ApprovalError::Outdated(why)))
    }

    /// It holds where the app is not running too, as in a command. The call itself is decided anew in any case.
    fn why_outdated(&self, request: &ApprovalRequest) -> Option<&'static str> {
        let (snapshot, caller, local) =
            (&self.access.snapshot, Caller::of_request(request), &*request.local_name);
        let access = AccessContext {
            subject: snapshot.subject(&caller),
            requester: caller.into(),
            ..self.access.clone()
        };
        let has_tool = |record: &&Arc<AppRecord>| match record.readiness.ready() {
            Some(app) => app.catalog.actions().any(|(id, it)| it.name() == local && access.offers(app, id)),
            None => access.would_offer_as(record, local, request.is_read_only),
        };
        let Some(record) = snapshot.apps.get(&request.app).filter(has_tool) else {
            return Some("its caller no longer has the tool");
        };
        let covers_tool = |guard: &Guard| match record.readiness.ready() {
            Some(app) => app
                .listed_tools()
                .filter(|it| it.name() == local)
                .any(|it| it.names().any(|name| guard.covers_tool(name))),
            None => guard.covers_tool(local) || may_name_group_of(guard, local),
        };
        let is_demanded = record.guards.iter().any(|guard| {
            guard.approval.as_ref() == Some(&request.approval)
                && covers_tool(guard)
                && guard.covers(&access.subject)
        });
        (!is_demanded).then_some("no guard asks for this approval any more")
    }

    fn may_reject(&self, request: &ApprovalRequest) -> Result<(), ApprovalError> {
        let refusal = match &request.approval {
            _ if !self.may_see(request) => return Err(ApprovalError::NotFound(request.id.clone())),
            _ if request.state != ApprovalState::Waiting => {
                return Err(ApprovalError::NotWaiting(request.state));
            }
            Approval::Confirm => return Ok(()),
            // A key that the caller made for an approver is the caller's too.
            _ if self.access.subject.restricted_as().any(|who| *who == request.caller) => {
                "nobody approves their own call"
            }
            _ if self
                .access
                .subject
                .restricted_as()
                .any(|who| who.is_user() && request.key_makers.contains(who)) =>
            {
                "whoever made the caller's key cannot approve its calls, nor can another key that they made"
            }
            _ => return Ok(()),
        };
        Err(ApprovalError::Forbidden(refusal.to_owned()))
    }

    /// Lets the same call by the same caller run, once.
    pub async fn approve(&self, id: &str) -> Result<ApprovalRequest, ApprovalError> {
        self.answer(id, true, None).await
    }

    /// Refuses the call until its request expires. The caller is told the reason.
    pub async fn reject(&self, id: &str, reason: Option<&str>) -> Result<ApprovalRequest, ApprovalError> {
        let one_line = |reason: &str| {
            reason
                .trim()
                .chars()
                .take(MAX_REASON_CHARS)
                .map(|it| if it.is_control() { ' ' } else { it })
                .collect()
        };
        let reason: Option<String> = reason.map(one_line);
        self.answer(id, false, reason.as_deref().filter(|reason| !reason.is_empty())).await
    }

    async fn answer(
        &self,
        id: &str,
        is_approved: bool,
        reason: Option<&str>,
    ) -> Result<ApprovalRequest, ApprovalError> {
        let access = self.access.renew().map_err(|error| ApprovalError::Forbidden(error.message))?;
        let now = Self { access, store: self.store.clone() };
        let request = now.get(id).await?;
        if is_approved {
            now.may_answer(&request)?
        } else {
            now.may_reject(&request)?
        }
        match now
            .store
            .answer_approval(&now.access.caller().actor(), &request.id, is_approved, reason)
            .await?
        {
            Some(answered) => {
                now.access.runtime.announce(&answered);
                Ok(answered)
            }
            None => Err(ApprovalError::NotWaiting(now.get(id).await?.state)),
        }
    }

    async fn list(&self, are_waiting: bool, limit: usize) -> Result<Vec<ApprovalRequest>, ApprovalError> {
        let tenant = Some(self.access.subject.tenant());
        Ok(self.store.approvals(tenant, are_waiting, limit, |request| self.may_see(request)).await?)
    }

    fn may_see(&self, request: &ApprovalRequest) -> bool {
        let subject = &self.access.subject;
        let is_approver = matches!(&request.approval, Approval::Approvers(approvers) if approvers.iter().any(|who| subject.is(who)));
        // The settings may still name someone who has been off-boarded.
        let is_approver = is_approver && !self.access.snapshot.policy.denies_everything(subject);
        request.tenant == *subject.tenant() && (is_approver || request.caller == *subject.user())
    }
}

/// An action's aliases are not known while its app is not running, but they begin with the same word as it does.
fn may_name_group_of(guard: &Guard, local: &str) -> bool {
    fn first_word(name: &str) -> Option<&str> {
        name.split(|it: char| !it.is_alphanumeric()).next()
    }
    guard.tools.iter().flatten().any(|pattern| first_word(&pattern.to_string()) == first_word(local))
}
