//! An allowed request: what stands behind a [`Permit`]. Nothing else makes one.

use std::any::Any;
use std::num::NonZeroU64;
use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use mullion_access::{Slug, Subject};
use mullion_surface::Action;
use mullion_wire::RpcError;
use serde_json::value::RawValue;

use crate::caller::Caller;
use crate::decision::{AccessContext, Decision, Target};
use crate::pin::Pin;
use crate::provider::{Authorization, Permit};
use crate::tool_list::suggestions;
use crate::workflow::{Workflow, WorkflowBinding, WorkflowStates};

/// A caller, a target, and the decision that allowed the one to reach the other.
pub(crate) struct Grant {
    pub access: AccessContext,
    pub target: Target,
    decision: Decision,
    /// Why the running request was first refused some data, for the audit log.
    data_refusal: OnceLock<String>,
    /// The process or session that answered, if the provider says.
    pub instance: OnceLock<NonZeroU64>,
}

impl Grant {
    /// `None` unless `decision` allows.
    pub fn new(access: AccessContext, target: Target, decision: Decision) -> Option<Arc<Self>> {
        let (data_refusal, instance) = Default::default();
        decision.is_allowed().then(|| Arc::new(Self { access, target, decision, data_refusal, instance }))
    }

    /// Decides on `target`, for what reaches a provider but is no call: a list or a subscription.
    pub fn decide(access: &AccessContext, target: Target) -> Option<Permit> {
        let decision = access.decide(&target).into();
        Some(Self::new(access.clone(), target, decision)?.permit())
    }

    pub fn permit(self: &Arc<Self>) -> Permit {
        Permit(self.clone())
    }

    /// The grant behind `permit`, for built-in tools.
    pub fn of(permit: &Permit) -> Result<&Self, RpcError> {
        (&*permit.0 as &dyn Any)
            .downcast_ref()
            .ok_or_else(|| RpcError::internal("Not this endpoint's permit"))
    }

    pub fn data_refusal(&self) -> Option<&str> {
        self.data_refusal.get().map(String::as_str)
    }

    fn pins(&self) -> &[Arc<Pin>] {
        self.app().and_then(|slug| self.access.snapshot.apps.get(slug)).map_or(&[], |record| record.pins())
    }
}

impl Authorization for Grant {
    fn caller(&self) -> &Caller {
        self.access.caller()
    }

    fn subject(&self) -> &Subject {
        &self.access.subject
    }

    fn app(&self) -> Option<&Slug> {
        self.target.app.slug.as_ref()
    }

    fn name(&self) -> &str {
        self.target.local_name()
    }

    fn definition(&self) -> Option<&RawValue> {
        Some(self.target.app.catalog.action(self.target.action()?).definition())
    }

    fn reason(&self) -> &str {
        self.decision.reason()
    }

    fn predecessor_removed_at(&self) -> Option<std::time::SystemTime> {
        let caller = self.access.caller();
        self.access.snapshot.users.removed_at(caller.principal(), caller.tenant_id())
    }

    fn note_instance(&self, instance: NonZeroU64) {
        self.instance.get_or_init(|| instance);
    }

    fn still_holds(&self) -> bool {
        self.access.renew().is_ok_and(|now| now.decide(&self.target).is_offered())
    }

    #[cfg(feature = "store")]
    fn tree(self: Arc<Self>, name: &str) -> Result<crate::tree::Tree, crate::tree::TreeError> {
        trees::open(self, name)
    }

    fn is_pinned(&self) -> bool {
        !self.pins().is_empty()
    }

    fn passes_pin(&self, definition: &RawValue) -> bool {
        let action = || Action::parse(definition, &self.access.snapshot.host.schema_limits);
        // Two accepted versions can differ in a tool's role, and this call was decided on one of them.
        let decided = self.target.action().map(|action| self.target.app.catalog.action(action));
        let was_read_only = decided.is_some_and(|action| action.hints().is_read_only());
        let passes = |action: Action| {
            self.pins().iter().any(|pin| pin.passes(&action))
                && (action.hints().is_read_only() || !was_read_only)
        };
        self.pins().is_empty() || action().is_ok_and(passes)
    }

    fn suggest(&self, actions: Vec<String>) -> BoxFuture<'_, Option<String>> {
        Box::pin(async { suggestions::suggest(&self.access.renew().ok()?, &self.target.app, actions).await })
    }

    fn workflow_binding(&self) -> Option<&WorkflowBinding> {
        self.target.app.workflow_bindings.get(&self.target.action()?)
    }

    fn workflow_states(&self) -> &WorkflowStates {
        &self.access.runtime.workflows
    }

    fn calls_allowed_in<'a>(&'a self, workflow: &'a Workflow, state: &'a str) -> BoxFuture<'a, Vec<String>> {
        Box::pin(suggestions::allowed_in(&self.access, &self.target.app, workflow, state))
    }
}

#[cfg(feature = "store")]
mod trees {
    use std::sync::Arc;

    use mullion_access::{Policy, Subject, TreeName, TreeRef, resolve};

    use super::Grant;
    use crate::tree::{DataGate, Tree, TreeError};

    /// The tree that the grant's app, or group of built-ins, means by `name`.
    pub(super) fn open(grant: Arc<Grant>, name: &str) -> Result<Tree, TreeError> {
        let (access, app) = (&grant.access, &grant.target.app);
        let (Some(store), Some(slug)) = (access.runtime.store.clone(), app.slug.clone()) else {
            return Err(TreeError::NoStore);
        };
        let (tenant, written) = (access.subject.tenant().clone(), name.parse::<TreeName>()?);
        if app.is_builtin() {
            return Ok(Tree::new(grant, store, None, written.in_tenant(tenant)));
        }
        let is_declared = |tree: &TreeRef| {
            access.snapshot.policy.app(&slug).map(|app| app.manifest()).is_some_and(|manifest| {
                let scopes = manifest.roles.iter().flat_map(|role| &role.scopes);
                manifest.trees.iter().chain(scopes.map(|scope| &scope.tree)).any(|known| known == tree)
            })
        };
        let (own, adopted) = (TreeRef::Own(name.to_owned()), TreeRef::Adopted(name.to_owned()));
        let tree = match written.app() {
            Some(app) => TreeRef::App(app.clone(), written.local().to_owned()),
            None if is_declared(&adopted) && !is_declared(&own) => adopted,
            None => own,
        };
        let id = resolve(&slug, &tree, &tenant)?;
        Ok(Tree::new(grant, store, Some(slug), id))
    }

    impl DataGate for Grant {
        fn current(&self) -> Result<(Policy, Arc<Subject>), String> {
            let now = self.access.renew().map_err(|error| error.message)?;
            Ok((now.snapshot.policy.clone(), now.subject))
        }

        fn note_refusal(&self, reason: String) {
            self.data_refusal.get_or_init(|| reason);
        }
    }
}
