//! The registry: an author's actions, prompts, resources and workflows, gathered from any number of files.

mod action;
mod error;
#[cfg(feature = "guards")]
mod guard;
mod live;
mod offer;
mod run;
mod tasks;
mod workflow;

use std::panic::Location;
use std::sync::Arc;

use indexmap::IndexMap;
use indexmap::map::Entry;
use mullion_wire::Implementation;

use self::action::RegisteredAction;
pub use self::error::RegistryError;
pub use self::live::LiveRegistry;
use crate::author::states::States;
use crate::{Action, Prompt, Resource, Router, Workflow};

type Place = &'static Location<'static>;

/// Everything that one server, or one provider of an app, implements.
#[derive(Clone, Default)]
#[must_use]
pub struct Registry {
    actions: IndexMap<String, RegisteredAction>,
    namespaces: IndexMap<String, Namespace>,
    prompts: IndexMap<String, Prompt>,
    resources: IndexMap<String, Resource>,
    workflows: IndexMap<String, Arc<Workflow>>,
    states: Arc<States>,
    instructions: Option<String>,
    implementation: Option<Implementation>,
}

#[derive(Clone, Default)]
struct Namespace {
    descriptions: Vec<String>,
    discriminator: Option<(String, Place)>,
    toon: bool,
}

/// What a registry can [`merge`](Registry::merge): an [`Action`], a [`Router`], a [`Prompt`], a [`Resource`],
/// a [`Workflow`] or another [`Registry`].
///
/// It is not for implementing elsewhere: its method is no part of the API.
#[diagnostic::on_unimplemented(
    message = "a registry cannot merge `{Self}`",
    note = "an action, a prompt or a resource must be finished with `.handle(..)`"
)]
pub trait Part {
    #[doc(hidden)]
    fn merge_into(self, registry: &mut Registry) -> Result<(), RegistryError>;
}

impl Registry {
    /// An empty registry.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the name and version that clients are told when the registry is served alone.
    ///
    /// The default is the program's file name, and `0.0.0`.
    pub fn name(mut self, name: impl Into<String>, version: impl Into<String>) -> Self {
        self.implementation = Some(Implementation { name: name.into(), version: version.into() });
        self
    }

    /// Adds a part. Actions of one namespace form one tool, from however many parts they come.
    pub fn merge(mut self, part: impl Part) -> Result<Self, RegistryError> {
        part.merge_into(&mut self).map(|()| self)
    }

    /// Shares a value, such as a database pool, with each handler that takes a [`State<T>`](crate::State).
    ///
    /// An `Arc<T>` is found as a `State<T>` too, so the rest of the program can keep a clone.
    pub fn state<T: Send + Sync + 'static>(mut self, state: T) -> Self {
        Arc::make_mut(&mut self.states).insert(state);
        self
    }

    /// Gives the agent guidance on the registry as a whole.
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.instructions = Some(instructions.into());
        self
    }

    fn add_action(&mut self, registered: RegisteredAction) -> Result<(), RegistryError> {
        insert(&mut self.actions, "action", registered.action.name().to_owned(), registered, |registered| {
            registered.spec.place
        })
    }

    fn add_workflow(&mut self, workflow: Arc<Workflow>) -> Result<(), RegistryError> {
        insert(&mut self.workflows, "workflow", workflow.name.clone(), workflow, |workflow| workflow.place)
    }

    fn add_namespace(&mut self, name: &str, added: Namespace) -> Result<(), RegistryError> {
        let namespace = self.namespaces.entry(name.to_owned()).or_default();
        match (namespace.discriminator.take(), added.discriminator) {
            (Some(first), Some(second)) if first.0 != second.0 => {
                return Err(RegistryError::Discriminators { namespace: name.to_owned(), first, second });
            }
            (first, second) => namespace.discriminator = first.or(second),
        }
        for description in added.descriptions {
            if !namespace.descriptions.contains(&description) {
                namespace.descriptions.push(description);
            }
        }
        namespace.toon |= added.toon;
        Ok(())
    }
}

fn insert<T>(
    known: &mut IndexMap<String, T>,
    kind: &'static str,
    name: String,
    item: T,
    place: impl Fn(&T) -> Place,
) -> Result<(), RegistryError> {
    match known.entry(name) {
        Entry::Occupied(first) => Err(RegistryError::Duplicate {
            kind,
            name: first.key().clone(),
            first: place(first.get()),
            second: place(&item),
        }),
        Entry::Vacant(slot) => {
            slot.insert(item);
            Ok(())
        }
    }
}

impl Part for Action {
    fn merge_into(self, registry: &mut Registry) -> Result<(), RegistryError> {
        registry.add_action(RegisteredAction::new(self, None)?)
    }
}

impl Part for Router {
    fn merge_into(mut self, registry: &mut Registry) -> Result<(), RegistryError> {
        let namespace = Namespace {
            descriptions: self.description.take().into_iter().collect(),
            discriminator: self.discriminator.take().map(|name| (name, self.place)),
            toon: self.toon,
        };
        registry.add_namespace(&self.namespace, namespace)?;
        let actions = std::mem::take(&mut self.actions);
        actions
            .into_iter()
            .try_for_each(|action| registry.add_action(RegisteredAction::new(action, Some(&self))?))
    }
}

impl Part for Prompt {
    fn merge_into(self, registry: &mut Registry) -> Result<(), RegistryError> {
        insert(&mut registry.prompts, "prompt", self.spec.name.clone(), self, |prompt| prompt.spec.place)
    }
}

impl Part for Resource {
    fn merge_into(self, registry: &mut Registry) -> Result<(), RegistryError> {
        insert(&mut registry.resources, "resource", self.spec.uri.clone(), self, |resource| {
            resource.spec.place
        })
    }
}

impl Part for Workflow {
    fn merge_into(self, registry: &mut Registry) -> Result<(), RegistryError> {
        registry.add_workflow(Arc::new(self))
    }
}

impl Part for Registry {
    fn merge_into(self, registry: &mut Registry) -> Result<(), RegistryError> {
        self.namespaces
            .into_iter()
            .try_for_each(|(name, namespace)| registry.add_namespace(&name, namespace))?;
        self.actions.into_values().try_for_each(|registered| registry.add_action(registered))?;
        self.workflows.into_values().try_for_each(|workflow| registry.add_workflow(workflow))?;
        self.prompts.into_values().try_for_each(|prompt| prompt.merge_into(registry))?;
        self.resources.into_values().try_for_each(|resource| resource.merge_into(registry))?;
        Arc::make_mut(&mut registry.states).extend(Arc::unwrap_or_clone(self.states));
        registry.implementation = registry.implementation.take().or(self.implementation);
        let both = [registry.instructions.take(), self.instructions].into_iter().flatten();
        registry.instructions = both.reduce(|first, second| format!("{first}\n\n{second}"));
        Ok(())
    }
}
