//! Workflows: state machines that say which actions come next.

mod state;

use std::collections::BTreeMap;
use std::panic::Location;
use std::sync::Arc;

pub(crate) use self::state::{Claim, WorkflowKey, WorkflowStates};

/// A finite state machine. Each caller has its own state in it, in each tenant.
///
/// Actions join it with [`in_states`](crate::ActionBuilder::in_states) and move it with
/// [`fires`](crate::ActionBuilder::fires).
#[derive(Debug, Clone)]
#[must_use = "a workflow does nothing until a registry has it"]
pub struct Workflow {
    pub(crate) name: String,
    pub(crate) place: &'static Location<'static>,
    pub(crate) initial: String,
    /// For each state, where each event leads.
    states: BTreeMap<String, BTreeMap<String, String>>,
}

impl Workflow {
    /// A workflow that starts in the state `initial`.
    #[track_caller]
    pub fn new(name: impl Into<String>, initial: impl Into<String>) -> Self {
        let initial = initial.into();
        let states = BTreeMap::from([(initial.clone(), BTreeMap::new())]);
        Self { name: name.into(), place: Location::caller(), initial, states }
    }

    /// In the state `from`, `event` leads to the state `to`.
    pub fn on(mut self, from: &str, event: &str, to: &str) -> Self {
        self.states.entry(to.to_owned()).or_default();
        self.states.entry(from.to_owned()).or_default().insert(event.to_owned(), to.to_owned());
        self
    }

    pub(crate) fn has_state(&self, state: &str) -> bool {
        self.states.contains_key(state)
    }

    pub(crate) fn next(&self, state: &str, event: &str) -> Option<&str> {
        self.states.get(state)?.get(event).map(String::as_str)
    }
}

/// An action's place in a workflow.
#[derive(Debug, Clone)]
pub(crate) struct WorkflowBinding {
    pub workflow: Arc<Workflow>,
    /// The states in which the action may run.
    pub states: Vec<String>,
    /// What it fires when it succeeds.
    pub event: Option<String>,
}

impl WorkflowBinding {
    pub fn allows(&self, state: &str) -> bool {
        self.states.iter().any(|allowed| allowed == state)
    }
}
