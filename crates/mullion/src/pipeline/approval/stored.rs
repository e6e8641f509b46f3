//! Requests that wait in the store until someone answers them.

use jiff::Timestamp;
use mullion_guard::Approval;
use mullion_store::{ApprovalRequest, ApprovalState, MAX_WAITING_APPROVALS, NewApproval, Store, Submission};
use mullion_wire::{Reply, RpcError, to_object};
use serde_json::json;

use crate::observer::Ending;
use crate::pipeline::guards::Demand;
use crate::pipeline::invocation::{Invocation, arguments_of};
use crate::pipeline::stop::Stop;

/// The largest arguments that are kept for a person to read.
const MAX_ARGUMENT_BYTES: usize = 1 << 20;

/// An approved request whose call has not run.
pub(super) struct Unused {
    call: String,
    demand: Demand,
    request: Box<ApprovalRequest>,
}

/// The call's approval. If it has none, a request waits for one, and the caller is told where.
pub(super) async fn look_up(invocation: &Invocation, call: String, demand: Demand) -> Result<Unused, Stop> {
    let access = &invocation.grant.access;
    let refuse = |message: &str| {
        Stop::tool_error(Ending::Guarded, message).because(format!("{message} ({})", demand.guard))
    };
    if arguments_of(&invocation.request.method)
        .is_some_and(|arguments| arguments.get().len() > MAX_ARGUMENT_BYTES)
    {
        return Err(refuse(
            "This call needs a person's approval, and its arguments are too large for that: the limit is 1 MiB.",
        ));
    }
    let Some(store) = &access.runtime.store else {
        return Err(refuse("This call needs a person's approval, which this server cannot ask for."));
    };
    let new = new_request(invocation, &demand).map_err(store_failed)?;
    match store.submit_approval(&access.caller().actor(), &call, &new).await.map_err(store_failed)? {
        Submission::New => {
            access.runtime.announce(&new);
            Err(waiting(invocation, &new))
        }
        Submission::Known(request) => match request.state {
            ApprovalState::Approved => Ok(Unused { call, demand, request }),
            ApprovalState::Rejected => Err(rejected(&request)),
            _ => Err(waiting(invocation, &request)),
        },
        Submission::TooMany => Err(refuse(&format!(
            "This call needs a person's approval, and {MAX_WAITING_APPROVALS} of your calls are waiting already."
        ))),
    }
}

pub(super) async fn spend(invocation: &mut Invocation, unused: Vec<Unused>) -> Result<(), Stop> {
    let ids: Vec<_> = unused.iter().map(|approval| approval.request.id.as_str()).collect();
    let store: Option<&Store> = invocation.grant.access.runtime.store.as_ref();
    if let Some(store) = store
        && store.use_approvals(&ids).await.map_err(store_failed)?
    {
        for Unused { call, request, .. } in unused {
            let approver = request.answered_by.unwrap_or_default();
            invocation
                .progress
                .approved
                .insert(call, format!("approved by {approver} (request {})", request.id));
        }
        return Ok(());
    }
    // A repeat of the call has used them, so this one needs its own.
    for Unused { call, demand, .. } in unused {
        look_up(invocation, call, demand).await?;
    }
    Err(Stop::tool_error(
        Ending::AwaitingApproval,
        "Another call has used the approval. Make this one again.",
    ))
}

/// Records a question that goes to the caller's own client or, with `is_confirmed`, its answer.
pub(super) fn audit_confirmation(invocation: &Invocation, demand: &Demand, is_confirmed: Option<bool>) {
    let access = &invocation.grant.access;
    let (Some(audit), Ok(mut request)) = (&access.runtime.audit, new_request(invocation, demand)) else {
        return;
    };
    request.id = "in the client".to_owned();
    request.state = match is_confirmed {
        None => ApprovalState::Waiting,
        Some(true) => ApprovalState::Approved,
        Some(false) => ApprovalState::Rejected,
    };
    audit.push(request.audit_record(access.caller().actor()));
}

fn new_request(invocation: &Invocation, demand: &Demand) -> Result<ApprovalRequest, mullion_store::Error> {
    let (access, target) = (&invocation.grant.access, &invocation.grant.target);
    ApprovalRequest::new(NewApproval {
        tenant: access.caller().tenant_id().clone(),
        caller: access.caller().principal().clone(),
        caller_name: access.caller().name().map(mullion_wire::visible),
        key_makers: access.caller().key_makers().to_vec(),
        caller_groups: access.caller().groups().to_vec(),
        app: demand.guard.app.clone(),
        tool: invocation.flat_name().to_owned(),
        local_name: target.local_name().to_owned(),
        is_read_only: target
            .action()
            .is_some_and(|action| access.snapshot.trusts_read_only(&target.app, action)),
        arguments: arguments_of(&invocation.request.method).map(ToOwned::to_owned).unwrap_or_default(),
        approval: demand.approval.clone(),
        cause: demand.cause.clone(),
        expires: Timestamp::now()
            .saturating_add(access.snapshot.host.approvals.expires)
            .unwrap_or(Timestamp::MAX),
    })
}

fn waiting(
    invocation: &Invocation,
    ApprovalRequest { id, approval, cause, expires, .. }: &ApprovalRequest,
) -> Stop {
    let url = invocation.grant.access.snapshot.host.approvals.url_of(id);
    let need = if *approval == Approval::Confirm { "the user's confirmation" } else { "a person's approval" };
    let why = if cause.is_empty() { String::new() } else { format!(", since otherwise {cause}") };
    let place = url.as_ref().map(|url| format!(" at {url}")).unwrap_or_default();
    let text = format!(
        "This call has not run: it needs {need}{why}. Request {id} waits{place} until {expires:.0}. Tell the user. \
         Once it is approved, make the same call again, with the same arguments."
    );
    let result = json!({
        "content": [{ "type": "text", "text": text }],
        "isError": true,
        "_meta": { "mullion/approval": { "id": id, "url": url, "expires": expires } },
    });
    Stop::reply(Ending::AwaitingApproval, Ok(Reply::Complete(to_object(&result))))
}

fn rejected(ApprovalRequest { id, answered_by, reason, .. }: &ApprovalRequest) -> Stop {
    let (approver, reason) =
        (answered_by.as_deref().unwrap_or_default(), reason.as_deref().unwrap_or("no reason was given"));
    let message = format!("The call did not run. Request {id} was rejected by {approver}: {reason}");
    Stop::tool_error(Ending::Declined, &message).because(format!("request {id} was rejected by {approver}"))
}

fn store_failed(error: mullion_store::Error) -> Stop {
    crate::log::error!(%error, "could not read or write a request for approval");
    Stop::error(
        Ending::Failed,
        RpcError::internal("The call's approval cannot be checked just now. Try again shortly."),
    )
}
