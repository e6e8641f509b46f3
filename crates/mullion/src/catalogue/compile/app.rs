//! One app, compiled and ready to be listed and called.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use mullion_access::Slug;
use mullion_surface::{Action, ActionId, Catalog, Namespace, Options};

use super::content::Content;
use crate::provider::{Provider, ToolSelection};
use crate::settings::Requirement;
use crate::workflow::WorkflowBinding;

/// An app's actions and content, with the provider of each.
pub(crate) struct CompiledApp {
    /// Differs between any two compilations, so that caches can key on it.
    pub id: u64,
    /// A registry that is served alone has none.
    pub slug: Option<Slug>,
    pub access_model: AccessModel,
    /// An action's id is also its position in the app's manifest.
    pub catalog: Catalog,
    pub workflow_bindings: BTreeMap<ActionId, WorkflowBinding>,
    /// What every caller with the content role is shown.
    pub content: Arc<Content>,
    /// What all its providers first listed, private or not. It is shown to no caller: it only says which app a name is of.
    pub reference_content: Arc<Content>,
    /// The providers that must be asked for each caller's own content.
    pub private_content: Vec<Arc<dyn Provider>>,
    /// The operator's choice among each provider's tools, and the tools that it leaves out.
    pub selections: Vec<ToolSelection>,
    pub unselected: Vec<Action>,
    pub tags: Vec<String>,
    pub has_tasks: bool,
    pub warnings: Vec<String>,
    providers: Vec<Arc<dyn Provider>>,
    #[cfg(feature = "search")]
    pub(super) index: std::sync::OnceLock<mullion_search::Index>,
}

/// What decides who has an app's actions.
#[derive(Clone)]
pub(crate) enum AccessModel {
    /// Roles, by the policy. Content is for the holders of this role.
    Roles { content_role: String },
    /// Built-ins: what each action requires.
    Builtins(Vec<Requirement>),
    /// A registry that is served alone.
    Open,
}

/// An action, before it has a place in a catalog.
pub(super) struct BoundAction {
    pub action: Action,
    pub workflow_binding: Option<WorkflowBinding>,
    pub provider: Arc<dyn Provider>,
}

impl CompiledApp {
    pub(super) fn new(
        slug: Option<Slug>,
        access_model: AccessModel,
        implemented: Vec<BoundAction>,
        namespaces: Vec<Namespace>,
        options: Options,
    ) -> Self {
        let (mut actions, mut workflow_bindings, mut providers) = (Vec::new(), BTreeMap::new(), Vec::new());
        for (index, BoundAction { action, workflow_binding, provider }) in implemented.into_iter().enumerate()
        {
            actions.push(action);
            workflow_bindings
                .extend(workflow_binding.map(|workflow_binding| (ActionId::new(index), workflow_binding)));
            providers.push(provider);
        }
        Self {
            id: next_id(),
            catalog: Catalog::new(slug.as_ref().map(Slug::as_str), actions, namespaces, options),
            slug,
            access_model,
            workflow_bindings,
            content: Arc::default(),
            reference_content: Arc::default(),
            private_content: Vec::new(),
            selections: Vec::new(),
            unselected: Vec::new(),
            tags: Vec::new(),
            has_tasks: false,
            warnings: Vec::new(),
            providers,
            #[cfg(feature = "search")]
            index: std::sync::OnceLock::new(),
        }
    }

    /// The same app with some actions changed, to be listed and described. Nothing is called through it.
    #[cfg(feature = "guards")]
    pub fn shown_as(&self, change: impl FnMut(&Action) -> Option<Action>) -> Self {
        let bare = Self::new(
            self.slug.clone(),
            self.access_model.clone(),
            Vec::new(),
            Vec::new(),
            Options::default(),
        );
        Self { catalog: self.catalog.with_actions(change), ..bare }
    }

    pub fn provider(&self, action: ActionId) -> Option<&Arc<dyn Provider>> {
        self.providers.get(action.index())
    }

    /// Every tool that its providers list, whether it is served or not.
    pub fn listed_tools(&self) -> impl Iterator<Item = &Action> {
        self.catalog.actions().map(|(_, action)| action).chain(&self.unselected)
    }

    pub fn is_builtin(&self) -> bool {
        matches!(self.access_model, AccessModel::Builtins(_))
    }
}

fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
