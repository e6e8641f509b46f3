//! Actions: one operation, with a schema and a handler.

use std::panic::Location;

#[cfg(feature = "guards")]
use mullion_guard::Condition;
use mullion_surface::Hints;
use mullion_wire::{Json, Object, to_json};
use serde::Serialize;

use super::error::ToolError;
use super::handler::{Handler, Needs, Respond, Run, erase};
use super::output::Output;

/// Starts an action that only reads. It is hinted read-only.
#[track_caller]
pub fn query(name: impl Into<String>) -> ActionBuilder {
    ActionBuilder::new(name.into(), Hints { read_only: Some(true), ..Hints::default() })
}

/// Starts an action that may destroy or overwrite something. It is hinted destructive.
#[track_caller]
pub fn mutation(name: impl Into<String>) -> ActionBuilder {
    ActionBuilder::new(name.into(), Hints { destructive: Some(true), ..Hints::default() })
}

/// Starts an action that says nothing of its safety, so that clients assume the worst.
#[track_caller]
pub fn action(name: impl Into<String>) -> ActionBuilder {
    ActionBuilder::new(name.into(), Hints::default())
}

/// An action that has no handler yet.
#[derive(Debug, Clone)]
#[must_use = "an action needs `.handle(...)`"]
pub struct ActionBuilder {
    pub(crate) name: String,
    pub(crate) place: &'static Location<'static>,
    pub(crate) hints: Hints,
    pub(crate) description: Option<String>,
    pub(crate) compact_description: Option<String>,
    pub(crate) tags: Vec<String>,
    pub(crate) input_schema: Option<Json>,
    #[cfg(feature = "guards")]
    pub(crate) conditions: indexmap::IndexMap<String, Condition>,
    pub(crate) members: Object,
    pub(crate) workflow_binding: Option<WorkflowSpec>,
    pub(crate) event: Option<String>,
    pub(crate) task: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct WorkflowSpec {
    pub workflow: String,
    pub states: Vec<String>,
}

impl ActionBuilder {
    #[track_caller]
    fn new(name: String, hints: Hints) -> Self {
        Self {
            name,
            place: Location::caller(),
            hints,
            description: None,
            compact_description: None,
            tags: Vec::new(),
            input_schema: None,
            #[cfg(feature = "guards")]
            conditions: Default::default(),
            members: Object::default(),
            workflow_binding: None,
            event: None,
            task: false,
        }
    }

    /// Tells the agent what the action does.
    pub fn describe(mut self, description: impl Into<String>) -> Self {
        self.description = Some(description.into());
        self
    }

    /// A short description, for the `brief` form and for as long as the action's workflow is in its initial state.
    pub fn compact_description(mut self, description: impl Into<String>) -> Self {
        self.compact_description = Some(description.into());
        self
    }

    /// Declares that a repeated call with the same arguments changes nothing more.
    pub fn idempotent(mut self) -> Self {
        self.hints.idempotent = Some(true);
        self
    }

    /// Declares that the action only adds, and never destroys or overwrites.
    pub fn additive(mut self) -> Self {
        self.hints.destructive = Some(false);
        self
    }

    /// Declares that the action touches nothing outside its own system.
    pub fn closed_world(mut self) -> Self {
        self.hints.open_world = Some(false);
        self
    }

    /// Adds tags, for filters to match.
    pub fn tags(mut self, tags: impl IntoIterator<Item: Into<String>>) -> Self {
        self.tags.extend(tags.into_iter().map(Into::into));
        self
    }

    /// Gives the input's JSON Schema, in place of that of the handler's input type.
    pub fn input_schema(mut self, schema: &impl Serialize) -> Self {
        self.input_schema = Some(to_json(schema));
        self
    }

    /// Puts a condition on an argument, for every caller. It is shown in the schema, and holds before the handler runs.
    ///
    /// An argument that is `fixed`, or taken from the caller, is left out of the schema and filled in.
    #[cfg(feature = "guards")]
    pub fn guard(mut self, argument: impl Into<String>, condition: Condition) -> Self {
        self.conditions.insert(argument.into(), condition);
        self
    }

    /// Sets another member of the tool's definition: `title`, `icons`, `outputSchema` or `_meta`.
    pub fn member(mut self, key: &str, value: &impl Serialize) -> Self {
        self.members.set(key, to_json(value));
        self
    }

    /// Allows the action only while the caller's [`Workflow`](crate::Workflow) is in one of `states`.
    pub fn in_states(
        mut self,
        workflow: impl Into<String>,
        states: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        let states = states.into_iter().map(Into::into).collect();
        self.workflow_binding = Some(WorkflowSpec { workflow: workflow.into(), states });
        self
    }

    /// Fires an event of the action's workflow when the action succeeds.
    pub fn fires(mut self, event: impl Into<String>) -> Self {
        self.event = Some(event.into());
        self
    }

    /// Runs in the background, as a task, for clients that take tasks. Others wait for the result.
    pub fn task(mut self) -> Self {
        self.task = true;
        self
    }

    /// Finishes the action with its [`Handler`].
    pub fn handle<P: 'static, H, E>(mut self, handler: H) -> Action
    where
        H: Handler<P, Output: Respond<Output, E>>,
        E: Into<ToolError>, // After `?` in a closure, name the error's type: `Ok::<_, ToolError>(value)`
    {
        if let Some(schema) = H::Output::schema().filter(|_| self.members.get("outputSchema").is_none()) {
            self.members.set("outputSchema", to_json(&schema));
        }
        Action { spec: self, needs: H::needs(), run: erase(handler) }
    }
}

/// One operation, ready for a [`Router`](crate::Router) or a [`Registry`](crate::Registry).
#[derive(Clone)]
#[must_use = "an action does nothing until a registry has it"]
pub struct Action {
    pub(crate) spec: ActionBuilder,
    pub(crate) needs: Needs,
    pub(crate) run: Run<Output>,
}
