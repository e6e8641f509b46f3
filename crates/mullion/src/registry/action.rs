//! An action as a registry holds it: its definition compiled, and its router's settings applied.

use std::collections::HashSet;
use std::sync::Arc;

use mullion_surface::{DefinitionError, Hints, Limits, Validation};
use mullion_wire::{Object, to_json};
use serde_json::json;
use serde_json::value::RawValue;

use super::RegistryError;
use crate::author::context::SplitArguments;
use crate::author::handler::{Needs, Run};
use crate::author::schema;
use crate::{Action, ActionBuilder, Output, Router};

#[derive(Clone)]
pub(super) struct RegisteredAction {
    pub action: mullion_surface::Action,
    pub spec: Arc<ActionBuilder>,
    pub needs: Needs,
    pub run: Run<Output>,
    #[cfg(feature = "guards")]
    pub guard: Option<Arc<mullion_guard::Fitted>>,
    fields: Option<Arc<Fields>>,
}

/// The names of an action's own fields and of its router's common ones. A name can be both.
struct Fields {
    own: HashSet<String>,
    common: HashSet<String>,
}

impl RegisteredAction {
    pub fn new(
        Action { mut spec, mut needs, run }: Action,
        router: Option<&Router>,
    ) -> Result<Self, RegistryError> {
        if let Some(router) = router {
            spec.name = format!("{}.{}", router.namespace, spec.name);
            spec.tags.extend(router.tags.iter().cloned());
        }
        let (name, place) = (spec.name.clone(), spec.place);
        let invalid = |cause: &dyn std::fmt::Display| RegistryError::invalid(&name, place, cause);
        if needs.inputs.len() > 1 {
            return Err(invalid(
                &"its handler takes two inputs; a router's common fields are read with `Common<T>`",
            ));
        }
        let is_derived = spec.input_schema.is_none();
        let derive = || to_json(&schema::arguments(needs.inputs.pop(), needs.takes_raw_arguments));
        let schema = spec.input_schema.take().unwrap_or_else(derive);
        let definition = definition(&mut spec, schema);
        let mut action = mullion_surface::Action::parse(&definition, &Limits::default())
            .map_err(|error| match error {
                DefinitionError::NotAnObject if is_derived => {
                    invalid(&"its handler's input must be a struct, with a field for each argument")
                }
                error => invalid(&error),
            })?
            .namespaced()
            .map_err(|error| invalid(&error))?
            .with_validation(Validation::Strict)
            .with_tags(std::mem::take(&mut spec.tags));
        // Serde would skip such a field silently. A schema that the author wrote means what it says.
        if is_derived {
            action = action.refusing_undeclared_fields();
        }

        let mut fields = None;
        if let Some(common) = router.and_then(|router| router.common.as_ref()) {
            let own = action.parameters().iter().map(|parameter| parameter.name.to_string()).collect();
            let names = common.get("properties").and_then(|fields| fields.as_object());
            fields = Some(Arc::new(Fields {
                own,
                common: names.into_iter().flat_map(|it| it.keys().cloned()).collect(),
            }));
            action = action.with_common_fields(&to_json(common)).map_err(|error| invalid(&error))?;
        }
        #[cfg(feature = "guards")]
        let guard = super::guard::fit(&mut action, &spec.conditions).map_err(|cause| invalid(&cause))?;
        if let Some(pattern) = action.check().map_err(|error| invalid(&error))?.first() {
            let help =
                if cfg!(feature = "json-schema") { "" } else { " without the cargo feature `json-schema`" };
            return Err(invalid(&format!("the pattern {pattern:?} cannot be read{help}")));
        }
        if let Some(text) = spec.compact_description.take() {
            action = action.with_compact_description(text);
        }
        if let Some(workflow_binding) = &spec.workflow_binding {
            action = action.with_note(format!(
                "Only while `{}` is in: {}.",
                workflow_binding.workflow,
                workflow_binding.states.join(", ")
            ));
        }
        let run = match router {
            Some(router) => router.wrap(run),
            None => run,
        };
        needs.inputs = Vec::new();
        Ok(Self {
            action,
            spec: Arc::new(spec),
            needs,
            run,
            #[cfg(feature = "guards")]
            guard,
            fields,
        })
    }

    pub fn part(&self, arguments: Option<&RawValue>) -> Option<SplitArguments> {
        let fields = self.fields.as_ref()?;
        let mut own = Object::parse(arguments?).ok()?;
        let mut common = own.clone();
        own.retain(|name| fields.own.contains(name) || !fields.common.contains(name));
        common.retain(|name| fields.common.contains(name));
        Some(SplitArguments { own: to_json(&own), common: to_json(&common) })
    }
}

/// The MCP tool definition. Its texts are moved out of `spec`, so that they are held once.
fn definition(spec: &mut ActionBuilder, schema: Box<RawValue>) -> Box<RawValue> {
    let mut definition = Object::default();
    definition.set("name", to_json(&spec.name));
    if let Some(description) = spec.description.take().or_else(|| spec.compact_description.clone()) {
        definition.set("description", to_json(&description));
    }
    definition.set("inputSchema", schema);
    if spec.hints != Hints::default() {
        definition.set("annotations", to_json(&spec.hints));
    }
    if spec.task {
        definition.set("execution", to_json(&json!({ "taskSupport": "optional" })));
    }
    for (key, value) in std::mem::take(&mut spec.members).iter() {
        definition.set(key, value.to_owned());
    }
    to_json(&definition)
}
