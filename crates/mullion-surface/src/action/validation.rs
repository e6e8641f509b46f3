//! Checking a call's arguments: undeclared fields, repair, then the schema.

use std::{fmt, sync::Arc};

use serde_json::value::RawValue;

use super::Action;
use crate::{
    arguments::{self, OtherActions, Undeclared, Validator},
    error::DefinitionError,
    schema::{Kind, Outline, Shape, UNKNOWN_FIELD, draft_of, for_validation, relax},
};

/// How an action's arguments are checked against its schema.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Validation {
    /// For a schema that another program wrote. Keywords that validators read differently are not enforced, and a
    /// call that fails only through a plain mistake is repaired.
    #[default]
    Forgiving,
    /// The schema is enforced as it is written, and nothing is repaired.
    Strict,
    /// The provider validates. The arguments only have to be an object.
    Off,
}

/// Arguments that an action refuses. Displays each field, what was expected of it, and the
/// action's signature. The values themselves are never repeated.
#[derive(Debug, Clone)]
pub struct Invalid {
    action: Action,
    /// What the message calls the action.
    name: String,
    problems: Vec<String>,
    /// The arguments, if it was the schema that refused them.
    arguments: Option<Box<RawValue>>,
}

impl Invalid {
    /// The problems, signature and schema of the action as the caller is shown it, so that they offer no value
    /// that its own schema lacks.
    #[must_use]
    pub fn shown_as(mut self, action: &Action) -> Self {
        let is_narrowed = !Arc::ptr_eq(&self.action.definition, &action.definition);
        if let Some(arguments) = self.arguments.as_ref().filter(|_| is_narrowed) {
            // A field that was filled in for the caller is unknown only to the schema that it is shown.
            self.problems.retain(|problem| problem.starts_with(UNKNOWN_FIELD));
            let shown = if action.accepts(arguments) { Vec::new() } else { action.problems(arguments) };
            self.problems.extend(shown.into_iter().filter(|problem| !problem.starts_with(UNKNOWN_FIELD)));
            if self.problems.is_empty() {
                self.problems.push("a field that is not in the signature is not valid".to_owned());
            }
        }
        Self { action: action.clone(), ..self }
    }

    /// The message followed by the input schema, for a caller whose tool list did not show it.
    pub fn detailed(&self) -> String {
        let schema = self.action.schema();
        format!("{self}\nInput schema: {}", Shape::of(&schema).map_or(schema, Shape::into_schema))
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { action, name, problems, .. } = self;
        write!(f, "Invalid arguments for {name}: {}.", problems.join("; "))?;
        write!(f, "\nSignature: {}", action.signature_as(name))
    }
}

impl std::error::Error for Invalid {}

impl Action {
    /// Tells whether the input schema can validate anything. If not, every call is refused.
    ///
    /// It gives the patterns that are in a dialect which cannot be read here. Those are not checked.
    /// This compiles the schema and keeps nothing, so actions that are never called stay small.
    pub fn check(&self) -> Result<Vec<String>, DefinitionError> {
        if self.overrides.validation == Validation::Off {
            return Ok(Vec::new());
        }
        Validator::new(self.schema(), &self.definition.limits).map(Validator::into_unread_patterns)
    }

    /// Checks arguments against the input schema, in the schema's own draft. Formats are not asserted, and
    /// nothing is repaired. A call goes through [`Catalog::check_arguments`](crate::Catalog::check_arguments).
    pub fn validate(&self, arguments: &RawValue) -> Result<(), Invalid> {
        if self.accepts(arguments) { Ok(()) } else { Err(self.refused(self.name(), arguments)) }
    }

    /// Whether the schema declares every field of the arguments. If so, they fare the same in every form.
    pub fn declares_all(&self, arguments: &RawValue) -> bool {
        arguments::declares_all(self.outline(), arguments)
    }

    /// The arguments to send on, if they are not those given. Errors call the action `name`.
    pub(crate) fn check_call(
        &self,
        name: &str,
        arguments: &RawValue,
        mut undeclared: Undeclared,
        mut others: Option<OtherActions<'_>>,
    ) -> Result<Option<Box<RawValue>>, Invalid> {
        if self.overrides.refuses_undeclared {
            undeclared = Undeclared::RefuseAll;
        }
        let mut check_fields = |arguments: &RawValue| {
            if undeclared == Undeclared::Allow && others.is_none() {
                return Ok(None);
            }
            let checked = arguments::check_fields(self.outline(), arguments, undeclared, others.as_mut());
            checked.map_err(|problems| self.invalid(name, problems))
        };
        let mut changed = check_fields(arguments)?;
        let current = changed.as_deref().unwrap_or(arguments);
        if self.accepts(current) {
            return Ok(changed);
        }
        if self.overrides.validation == Validation::Forgiving
            && let Some(repaired) = arguments::repair(self.outline(), current)
        {
            // An object that came as a string has fields that were not seen before.
            let repaired = check_fields(&repaired)?.unwrap_or(repaired);
            if self.accepts(&repaired) {
                return Ok(Some(repaired));
            }
            changed = Some(repaired);
        }
        Err(self.refused(name, changed.as_deref().unwrap_or(arguments)))
    }

    /// The schema as it is written goes first, so that a valid call never pays for the relaxed one.
    fn accepts(&self, arguments: &RawValue) -> bool {
        Kind::of(arguments) == Kind::Object
            && (self.overrides.validation == Validation::Off
                || self.validator().is_ok_and(|validator| validator.accepts(arguments))
                || self.relaxed_validator().is_some_and(|validator| validator.accepts(arguments)))
    }

    fn problems(&self, arguments: &RawValue) -> Vec<String> {
        if Kind::of(arguments) != Kind::Object {
            return vec!["the arguments must be an object".to_owned()];
        }
        match self.validator() {
            Ok(validator) => self.relaxed_validator().unwrap_or(validator).problems(arguments),
            Err(unusable) => vec![unusable.to_string()],
        }
    }

    fn invalid(&self, name: &str, problems: Vec<String>) -> Invalid {
        Invalid { action: self.clone(), name: name.to_owned(), problems, arguments: None }
    }

    fn refused(&self, name: &str, arguments: &RawValue) -> Invalid {
        Invalid { arguments: Some(arguments.to_owned()), ..self.invalid(name, self.problems(arguments)) }
    }

    fn validator(&self) -> Result<&Validator, &DefinitionError> {
        let compile = || Validator::new(self.schema(), &self.definition.limits).map(Box::new);
        self.definition.validator.get_or_init(compile).as_deref()
    }

    fn relaxed_validator(&self) -> Option<&Validator> {
        if self.overrides.validation != Validation::Forgiving {
            return None;
        }
        let compile = || Validator::relaxed(self.schema(), &self.definition.limits).map(Box::new);
        self.definition.relaxed_validator.get_or_init(compile).as_deref()
    }

    fn outline(&self) -> &Outline {
        self.definition.outline.get_or_init(|| {
            let schema = self.schema();
            let draft = draft_of(&schema);
            let schema = for_validation(schema, draft);
            Outline::new(relax(&schema).as_ref().map_or(&schema, |(relaxed, _)| relaxed))
        })
    }
}
