//! Each caller's state in each workflow.
//!
//! An action that fires an event first claims the state with a compare-and-swap, so that of two racing calls
//! one runs. The claim is a lease: if its holder dies, the workflow is free again, in its old state.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use mullion_access::Slug;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;

use super::Workflow;
use crate::backend::{Backend, StoreError};
use crate::caller::Caller;

const LEASE: Duration = Duration::from_secs(30);

/// Names one caller's state in one workflow.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct WorkflowKey {
    caller: Caller,
    app: Option<Slug>,
    workflow: String,
}

impl WorkflowKey {
    pub fn new(caller: &Caller, app: Option<&Slug>, workflow: &Workflow) -> Self {
        // Groups are left out: they can change in the middle of a workflow.
        let caller = Caller::new(caller.principal().clone()).in_tenant(caller.tenant_id().clone());
        Self { caller, app: app.cloned(), workflow: workflow.name.clone() }
    }
}

/// A state as it is stored.
#[derive(Serialize, Deserialize)]
struct Position {
    state: String,
    #[serde(default, with = "humantime_serde", skip_serializing_if = "Option::is_none")]
    claimed_until: Option<SystemTime>,
}

/// A state as it was read, with what is needed to replace it atomically.
pub(crate) struct CurrentState {
    pub state: String,
    /// Whether another call is advancing it.
    pub is_claimed: bool,
    stored: Option<String>,
}

/// The right to advance a state. It lapses unless it is renewed.
pub(crate) struct Claim {
    state: String,
    stored: String,
}

impl Claim {
    pub const RENEW_EVERY: Duration = Duration::from_secs(10);
}

/// Where workflow state is kept: in the store if there is one, else in memory.
pub(crate) struct WorkflowStates {
    backend: Backend,
    memory: Mutex<HashMap<WorkflowKey, String>>,
    /// Names each caller whose state has changed.
    pub changed: broadcast::Sender<Caller>,
}

impl WorkflowStates {
    pub fn new(backend: Backend) -> Self {
        Self { backend, memory: Mutex::default(), changed: broadcast::Sender::new(256) }
    }

    /// A stored state that the workflow no longer has counts as its initial one.
    pub async fn read(&self, key: &WorkflowKey, workflow: &Workflow) -> Result<CurrentState, StoreError> {
        let stored =
            match key.app.as_ref().and_then(|app| self.backend.workflow(&key.caller, app, &key.workflow)) {
                Some(stored) => stored.get().await?,
                None => self.memory.lock().get(key).cloned(),
            };
        let position = stored.as_deref().and_then(|text| serde_json::from_str::<Position>(text).ok());
        Ok(match position.filter(|position| workflow.has_state(&position.state)) {
            Some(Position { state, claimed_until }) => {
                let is_claimed = claimed_until.is_some_and(|until| until > SystemTime::now());
                CurrentState { state, is_claimed, stored }
            }
            None => CurrentState { state: workflow.initial.clone(), is_claimed: false, stored },
        })
    }

    /// Claims the state, unless it has changed since it was read.
    pub async fn claim(
        &self,
        key: &WorkflowKey,
        current: &CurrentState,
    ) -> Result<Option<Claim>, StoreError> {
        let stored = self.swap(key, current.stored.as_deref(), &claimed(&current.state)).await?;
        Ok(stored.map(|stored| Claim { state: current.state.clone(), stored }))
    }

    /// A failure is left for [`release`](Self::release) to find.
    pub async fn renew(&self, key: &WorkflowKey, claim: &mut Claim) {
        if let Ok(Some(stored)) = self.swap(key, Some(&claim.stored), &claimed(&claim.state)).await {
            claim.stored = stored;
        }
    }

    /// Ends the claim in the state `next`, and says whether the claim still stood.
    pub async fn release(&self, key: &WorkflowKey, claim: Claim, next: &str) -> Result<bool, StoreError> {
        let position = Position { state: next.to_owned(), claimed_until: None };
        let is_released = self.swap(key, Some(&claim.stored), &position).await?.is_some();
        if is_released && next != claim.state {
            // It fails only when nobody is listening.
            let _ = self.changed.send(key.caller.clone());
        }
        Ok(is_released)
    }

    /// The new text, if the old one was still there.
    async fn swap(
        &self,
        key: &WorkflowKey,
        old: Option<&str>,
        new: &Position,
    ) -> Result<Option<String>, StoreError> {
        let new = mullion_wire::to_json(new).get().to_owned();
        if let Some(stored) =
            key.app.as_ref().and_then(|app| self.backend.workflow(&key.caller, app, &key.workflow))
        {
            return Ok(stored.compare_and_swap(old, Some(&new)).await?.then_some(new));
        }
        let mut memory = self.memory.lock();
        if memory.get(key).map(String::as_str) != old {
            return Ok(None);
        }
        memory.insert(key.clone(), new.clone());
        Ok(Some(new))
    }
}

fn claimed(state: &str) -> Position {
    Position { state: state.to_owned(), claimed_until: SystemTime::now().checked_add(LEASE) }
}
