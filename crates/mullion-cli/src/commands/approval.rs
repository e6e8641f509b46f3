//! `mullion approval`.

use mullion::access::{Principal, Tenant};
use mullion::store::ApprovalRequest;
use mullion::wire::visible;
use mullion::{ApprovalError, Approvals};

use crate::args::{Answer, ApprovalCommand, CallerArgs};
use crate::config::UsedBy;
use crate::failure::{Failure, Outcome};
use crate::gateway::{Gateway, Program, Start};
use crate::output::{self, say, time};

const HISTORY: usize = 200;

pub(crate) fn run(command: ApprovalCommand, program: Program) -> Outcome {
    program.run(Start::None, async |gateway| match command {
        ApprovalCommand::List { user, history, within } => list(gateway, user, within.tenant, history).await,
        ApprovalCommand::Approve(answer) => {
            let request = approvals_of(gateway, &answer).await?.approve(&answer.id).await.map_err(refused)?;
            output::report(
                gateway.json,
                &request,
                format!("{}\nThe same call now runs, once.", described(&request)),
            )
        }
        ApprovalCommand::Reject { answer, reason } => {
            let approvals = approvals_of(gateway, &answer).await?;
            let request = approvals.reject(&answer.id, reason.as_deref()).await.map_err(refused)?;
            output::report(gateway.json, &request, described(&request))
        }
    })
}

async fn list(gateway: &Gateway, user: Option<Principal>, tenant: Option<Tenant>, history: bool) -> Outcome {
    let requests = if user.is_some() {
        let caller = gateway.caller(&CallerArgs { user, tenant, ..CallerArgs::default() }, "cli")?;
        let approvals = gateway.endpoint.approvals(&caller).map_err(refused)?;
        if history { approvals.history(HISTORY).await } else { approvals.waiting().await }.map_err(refused)?
    } else {
        let admin = gateway.admin(tenant.as_ref())?;
        if history { admin.approval_history(HISTORY).await? } else { admin.waiting_approvals().await? }
    };
    match &requests[..] {
        _ if gateway.json => output::json(&requests),
        [] if history => say("No request has been answered or has expired."),
        [] => say("No call is waiting."),
        _ => say(requests.iter().map(described).collect::<Vec<_>>().join("\n\n")),
    }
}

/// The user acts in the request's tenant if that is one of its own.
async fn approvals_of(gateway: &Gateway, Answer { id, user, groups }: &Answer) -> Outcome<Approvals> {
    // An answer is posted to `notify_url`, with a link.
    gateway.loaded.require(|used_by| matches!(used_by, UsedBy::Notices | UsedBy::AnyApp))?;
    let waiting = gateway.admin(None)?.waiting_approvals().await?;
    let mut tenant = waiting.into_iter().find(|request| request.id == *id).map(|request| request.tenant);
    let has_tenant_by_token =
        gateway.loaded.config.issuer_of(user).is_some_and(|issuer| issuer.tenant_claim.is_some());
    if !has_tenant_by_token && !gateway.admin(tenant.as_ref())?.users()?.contains(user) {
        tenant = None;
    }
    let caller_args =
        CallerArgs { user: Some(user.clone()), tenant, groups: groups.clone(), ..CallerArgs::default() };
    gateway.endpoint.approvals(&gateway.caller(&caller_args, "cli")?).map_err(refused)
}

fn refused(error: ApprovalError) -> Failure {
    Failure::failed(error.to_string())
}

fn described(request: &ApprovalRequest) -> String {
    let ApprovalRequest { id, tool, caller, caller_name, tenant, approval, state, .. } = request;
    let name = caller_name.as_ref().map(|name| format!("{name:?}, ")).unwrap_or_default();
    let mut lines = vec![
        format!("{id}: {tool}, by {caller} ({name}tenant {tenant})"),
        format!("  arguments: {}", visible(request.arguments.get()).replace(['\n', '\r', '\t'], " ")),
    ];
    lines.extend((!request.cause.is_empty()).then(|| format!("  without approval: {}", request.cause)));
    lines.push(match &request.answered_by {
        Some(who) => format!(
            "  {state}, answered by {who}{}",
            request.reason.as_ref().map(|it| format!(": {it}")).unwrap_or_default()
        ),
        None => format!("  {state}, for {approval} until {} UTC", time(request.expires)),
    });
    lines.join("\n")
}
