//! One app, compiled and ready to be listed and called.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use mullion_access::Slug;
use mullion_search::{Document, Index};
use mullion_surface::{Action, ActionId, Catalog, Namespace, Options};
use mullion_wire::Object;

use super::Content;
use crate::builtins::Need;
use crate::flow::Step;
use crate::provider::Provider;

/// An app's actions and content, with the provider of each.
pub(crate) struct Served {
    /// Differs between any two compilations, so that caches can key on it.
    pub id: u64,
    /// A registry that is served alone has none.
    pub slug: Option<Slug>,
    pub gate: Gate,
    /// An action's id is also its position in the app's manifest.
    pub catalog: Catalog,
    pub steps: BTreeMap<ActionId, Step>,
    pub content: Content,
    pub tags: Vec<String>,
    pub has_tasks: bool,
    pub warnings: Vec<String>,
    providers: Vec<Arc<dyn Provider>>,
    index: OnceLock<Index>,
}

/// What decides who has an app's actions.
pub(crate) enum Gate {
    /// Roles, by the policy. Content is for the holders of this role.
    Roles { content_role: String },
    /// Built-ins: what each action needs.
    Needs(Vec<Need>),
    /// A registry that is served alone.
    Open,
}

/// An action, before it has a place in a catalog.
pub(super) struct Implemented {
    pub action: Action,
    pub step: Option<Step>,
    pub provider: Arc<dyn Provider>,
}

impl Served {
    pub(super) fn new(
        slug: Option<Slug>,
        gate: Gate,
        implemented: Vec<Implemented>,
        namespaces: Vec<Namespace>,
        options: Options,
    ) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let (mut actions, mut steps, mut providers) = (Vec::new(), BTreeMap::new(), Vec::new());
        for (index, Implemented { action, step, provider }) in implemented.into_iter().enumerate() {
            actions.push(action);
            steps.extend(step.map(|step| (ActionId::new(index), step)));
            providers.push(provider);
        }
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            catalog: Catalog::new(slug.as_ref().map(Slug::as_str), actions, namespaces, options),
            slug,
            gate,
            steps,
            content: Content::default(),
            tags: Vec::new(),
            has_tasks: false,
            warnings: Vec::new(),
            providers,
            index: OnceLock::new(),
        }
    }

    pub fn provider(&self, action: ActionId) -> Option<&Arc<dyn Provider>> {
        self.providers.get(action.index())
    }

    pub fn is_builtin(&self) -> bool {
        matches!(self.gate, Gate::Needs(_))
    }

    #[cfg(feature = "embeddings")]
    pub fn is_embedded(&self) -> bool {
        self.index.get().is_some_and(Index::is_embedded)
    }

    /// Built at the first search, since most endpoints never have one.
    pub fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let titles: Vec<_> = self.catalog.actions().map(|(_, action)| title(action)).collect();
            Index::new(self.catalog.actions().zip(&titles).map(|((_, action), title)| Document {
                app: self.slug.as_ref().map_or("", Slug::as_str),
                name: action.name(),
                title,
                description: action.description(),
                parameters: action.parameters().iter().map(|it| (&*it.name, &*it.description)).collect(),
            }))
        })
    }
}

fn title(action: &Action) -> String {
    let definition = Object::parse(action.definition()).unwrap_or_default();
    definition
        .read("title")
        .or_else(|| definition.read::<Object>("annotations")?.read("title"))
        .unwrap_or_default()
}
