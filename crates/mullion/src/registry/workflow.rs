//! Running an action within its workflow.

use tokio_util::sync::CancellationToken;

use crate::author::error::ToolError;
use crate::author::output::Output;
use crate::provider::Permit;
use crate::workflow::{Claim, WorkflowBinding, WorkflowKey};

/// Runs `handler` if the caller's state allows it, and fires the event if it succeeds.
pub(super) async fn run(
    binding: &WorkflowBinding,
    permit: &Permit,
    handler: impl Future<Output = Result<Output, ToolError>>,
) -> Result<Output, ToolError> {
    let (states, workflow) = (permit.0.workflow_states(), &*binding.workflow);
    let key = WorkflowKey::new(permit.caller(), permit.app(), workflow);
    let current = states.read(&key, workflow).await?;
    let (name, state) = (&workflow.name, current.state.as_str());
    let busy =
        || ToolError::new(format!("`{name}` is in the state `{state}`, and another call is advancing it."));
    if current.is_claimed {
        return Err(busy());
    }
    if !binding.allows(state) {
        let allowed = permit.0.calls_allowed_in(workflow, state).await;
        let allowed = if allowed.is_empty() { "nothing".to_owned() } else { allowed.join("; ") };
        return Err(ToolError::new(format!(
            "Not now: `{name}` is in the state `{state}`. Allowed now: {allowed}."
        )));
    }
    let Some(event) = &binding.event else { return handler.await };

    let mut claim = states.claim(&key, &current).await?.ok_or_else(busy)?;
    let finished = CancellationToken::new();
    let running = async {
        let _finished = finished.drop_guard_ref();
        handler.await
    };
    let renewing = async {
        while finished.run_until_cancelled(tokio::time::sleep(Claim::RENEW_EVERY)).await.is_some() {
            states.renew(&key, &mut claim).await;
        }
    };
    let (result, ()) = tokio::join!(running, renewing);

    let succeeded = result.as_ref().is_ok_and(|output| !output.is_error());
    let next = workflow.next(state, event).filter(|_| succeeded).unwrap_or(state);
    if !states.release(&key, claim, next).await? {
        return Err(ToolError::new(format!(
            "The action ran, but `{name}` had moved on and was not advanced."
        )));
    }
    result
}
