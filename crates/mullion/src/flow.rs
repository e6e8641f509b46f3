//! Workflow state, and the steps that advance it.
//!
//! An action that fires an event first claims the state with a compare-and-swap, so that of two racing calls
//! one runs. The claim is a lease: if its holder dies, the workflow is free again, in its old state.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;

use crate::catalogue::Served;
use crate::provider::Permit;
use crate::stored::{Backing, StoreError};
use crate::{Caller, Output, ToolError, Workflow};

const LEASE: Duration = Duration::from_secs(30);
const RENEWAL: Duration = Duration::from_secs(10);

/// An action's place in a workflow.
#[derive(Debug, Clone)]
pub(crate) struct Step {
    pub workflow: Arc<Workflow>,
    pub states: Vec<String>,
    pub event: Option<String>,
}

/// One caller's place in one workflow.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct FlowKey {
    pub caller: Caller,
    pub app: Option<mullion_access::Slug>,
    pub workflow: String,
}

#[derive(Serialize, Deserialize)]
struct Position {
    state: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    claimed_until: Option<Timestamp>,
}

impl Position {
    fn new(state: &str, claimed: bool) -> Self {
        let until = || Timestamp::now().saturating_add(LEASE).ok();
        Self { state: state.to_owned(), claimed_until: claimed.then(until).flatten() }
    }

    /// A state that the workflow no longer has counts as its initial one.
    fn read(stored: Option<&str>, workflow: &Workflow) -> Self {
        let position = stored.and_then(|text| serde_json::from_str::<Self>(text).ok());
        position
            .filter(|it| workflow.has_state(&it.state))
            .unwrap_or_else(|| Self::new(&workflow.initial, false))
    }

    fn is_claimed(&self) -> bool {
        self.claimed_until.is_some_and(|until| until > Timestamp::now())
    }
}

/// Where workflow state is kept: in the store if there is one, else in memory.
pub(crate) struct Flows {
    backing: Backing,
    memory: Mutex<HashMap<FlowKey, String>>,
    /// Names each caller whose state has moved.
    pub moved: broadcast::Sender<Caller>,
}

impl Flows {
    pub fn new(backing: Backing) -> Self {
        Self { backing, memory: Mutex::default(), moved: broadcast::Sender::new(256) }
    }

    pub async fn state(
        &self,
        caller: &Caller,
        served: &Served,
        workflow: &Workflow,
    ) -> Result<String, StoreError> {
        let stored = self.get(&FlowKey::new(caller, served, workflow)).await?;
        Ok(Position::read(stored.as_deref(), workflow).state)
    }

    async fn get(&self, key: &FlowKey) -> Result<Option<String>, StoreError> {
        self.backing.flow(key).await.unwrap_or_else(|| Ok(self.memory.lock().get(key).cloned()))
    }

    /// The new text, if the old one was still there.
    async fn swap(
        &self,
        key: &FlowKey,
        old: Option<&str>,
        new: &Position,
    ) -> Result<Option<String>, StoreError> {
        let new = mullion_wire::to_json(new).get().to_owned();
        let in_memory = || {
            let mut memory = self.memory.lock();
            let unchanged = memory.get(key).map(String::as_str) == old;
            if unchanged {
                memory.insert(key.clone(), new.clone());
            }
            Ok(unchanged)
        };
        Ok(self.backing.swap_flow(key, old, &new).await.unwrap_or_else(in_memory)?.then_some(new))
    }
}

impl FlowKey {
    fn new(caller: &Caller, served: &Served, workflow: &Workflow) -> Self {
        // Groups are left out: they can change in the middle of a workflow.
        let caller = Caller::new(caller.principal().clone()).in_tenant(caller.tenant_id().clone());
        Self { caller, app: served.slug.clone(), workflow: workflow.name.clone() }
    }
}

impl Step {
    pub fn allows(&self, state: &str) -> bool {
        self.states.iter().any(|allowed| allowed == state)
    }

    /// Runs `handler` if the state allows it, and fires the event if it succeeds.
    pub async fn take(
        &self,
        permit: &Permit,
        handler: impl Future<Output = Result<Output, ToolError>>,
    ) -> Result<Output, ToolError> {
        let (flows, workflow) = (&permit.standing().core.flows, &*self.workflow);
        let key = FlowKey::new(permit.caller(), permit.served(), workflow);
        let stored = flows.get(&key).await?;
        let position = Position::read(stored.as_deref(), workflow);
        let state = position.state.as_str();
        let name = &workflow.name;
        let busy = || {
            ToolError::new(format!("`{name}` is in the state `{state}`, and another call is advancing it."))
        };
        if position.is_claimed() {
            return Err(busy());
        }
        if !self.allows(state) {
            let allowed = permit.allowed_in(workflow, state).await;
            let allowed = if allowed.is_empty() { "nothing".to_owned() } else { allowed.join("; ") };
            return Err(ToolError::new(format!(
                "Not now: `{name}` is in the state `{state}`. Allowed now: {allowed}."
            )));
        }
        let Some(event) = &self.event else { return handler.await };

        let mut claim =
            flows.swap(&key, stored.as_deref(), &Position::new(state, true)).await?.ok_or_else(busy)?;
        let finished = CancellationToken::new();
        let running = async {
            let _finished = finished.drop_guard_ref();
            handler.await
        };
        let renewing = async {
            while finished.run_until_cancelled(tokio::time::sleep(RENEWAL)).await.is_some() {
                if let Ok(Some(renewed)) = flows.swap(&key, Some(&claim), &Position::new(state, true)).await {
                    claim = renewed;
                }
            }
        };
        let (result, ()) = tokio::join!(running, renewing);

        let succeeded = result.as_ref().is_ok_and(|output| !output.is_error());
        let next = workflow.next(state, event).filter(|_| succeeded).unwrap_or(state);
        if flows.swap(&key, Some(&claim), &Position::new(next, false)).await?.is_none() {
            return Err(ToolError::new(format!(
                "The action ran, but `{name}` had moved on and was not advanced."
            )));
        }
        if next != state {
            // It fails only when nobody is listening.
            let _ = flows.moved.send(key.caller);
        }
        result
    }
}
