//! What a provider is given with each request.

use std::any::Any;
use std::fmt;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::SystemTime;

use futures_util::future::BoxFuture;
use mullion_access::{Principal, Slug, Subject};
use serde_json::value::RawValue;

use crate::caller::Caller;
#[cfg(feature = "store")]
use crate::tree::{Tree, TreeError};
use crate::workflow::{Workflow, WorkflowBinding, WorkflowStates};

/// Proof that the access decision allowed a request. Only the endpoint can make one. Cheap to clone.
///
/// It gives any [`Provider`](super::Provider) what a handler's [`Context`](crate::Context) has of the endpoint.
#[derive(Clone)]
pub struct Permit(pub(crate) Arc<dyn Authorization>);

/// The endpoint's side of a [`Permit`]. It is a trait so that providers do not depend on what calls them.
pub(crate) trait Authorization: Any + Send + Sync {
    fn caller(&self) -> &Caller;
    fn subject(&self) -> &Subject;
    fn app(&self) -> Option<&Slug>;
    fn name(&self) -> &str;
    fn definition(&self) -> Option<&RawValue>;
    fn reason(&self) -> &str;
    fn still_holds(&self) -> bool;
    fn note_instance(&self, instance: NonZeroU64);
    fn predecessor_removed_at(&self) -> Option<SystemTime>;
    #[cfg(feature = "store")]
    fn tree(self: Arc<Self>, name: &str) -> Result<Tree, TreeError>;
    fn is_pinned(&self) -> bool;
    fn passes_pin(&self, definition: &RawValue) -> bool;
    fn suggest(&self, actions: Vec<String>) -> BoxFuture<'_, Option<String>>;
    fn workflow_binding(&self) -> Option<&WorkflowBinding>;
    fn workflow_states(&self) -> &WorkflowStates;
    /// How to call each of the caller's actions that `workflow` allows in `state`.
    fn calls_allowed_in<'a>(&'a self, workflow: &'a Workflow, state: &'a str) -> BoxFuture<'a, Vec<String>>;
}

impl Permit {
    /// Who was allowed.
    pub fn caller(&self) -> &Caller {
        self.0.caller()
    }

    /// The names of all the groups that the caller is in, directly or not, in its tenant.
    pub fn groups(&self) -> impl Iterator<Item = &str> {
        self.0.subject().groups().filter_map(Principal::group_name)
    }

    /// The token that the [verifier](crate::Verifier) accepted, for exchanging it at its issuer. Never a key.
    #[doc(hidden)]
    pub fn verified_token(&self) -> Option<&str> {
        self.caller().token()
    }

    /// The app that was asked, unless its provider is served alone.
    pub fn app(&self) -> Option<&Slug> {
        self.0.app()
    }

    /// What was allowed: an action's or a prompt's local name, or a resource's URI. It is empty for a list.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// For a tool, the definition that was allowed. The provider may have offered another since.
    pub fn definition(&self) -> Option<&RawValue> {
        self.0.definition()
    }

    /// Why it was allowed, as the audit log says it. It can name groups, so it is not for the caller.
    pub fn reason(&self) -> &str {
        self.0.reason()
    }

    /// Whether the same request would be allowed now. Work that runs for long can ask, and stop.
    pub fn still_holds(&self) -> bool {
        self.0.still_holds()
    }

    /// Says which process or session has answered. If its number is higher than at the caller's last call of the
    /// app, the result tells the caller that the state of the earlier one is gone.
    pub fn note_instance(&self, instance: NonZeroU64) {
        self.0.note_instance(instance);
    }

    /// When an earlier user with the caller's id was removed. What is kept from before then is another person's.
    pub fn predecessor_removed_at(&self) -> Option<SystemTime> {
        self.0.predecessor_removed_at()
    }

    /// A tree that the app's manifest names, as [`Context::tree`](crate::Context::tree) gives it.
    #[cfg(feature = "store")]
    pub fn tree(&self, name: &str) -> Result<Tree, TreeError> {
        self.0.clone().tree(name)
    }

    /// A line that suggests these actions of the app, by their local names, as this caller would call them.
    /// Those that it cannot call now are left out.
    pub async fn suggest(&self, actions: impl IntoIterator<Item: Into<String>>) -> Option<String> {
        let actions = actions.into_iter().map(Into::into).collect();
        self.0.suggest(actions).await
    }

    /// Whether the app's tools are pinned.
    pub fn is_pinned(&self) -> bool {
        self.0.is_pinned()
    }

    /// Whether the pin, if there is one, has this tool definition.
    ///
    /// The endpoint checks what a provider offers. This is for one that serves from other copies of a server too.
    pub fn passes_pin(&self, definition: &RawValue) -> bool {
        self.0.passes_pin(definition)
    }
}

impl fmt::Debug for Permit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut permit = formatter.debug_struct("Permit");
        permit.field("caller", self.caller()).field("app", &self.app()).field("name", &self.name()).finish()
    }
}
