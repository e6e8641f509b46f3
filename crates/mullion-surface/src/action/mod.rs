//! One operation with a schema.

mod common;
mod definition;
mod hints;
mod validate;

use std::sync::Arc;

use definition::{Definition, within_limits};
pub use definition::{DefinitionError, Limits};
pub use hints::Hints;
use serde_json::value::RawValue;
pub use validate::Invalid;

use crate::{
    HeaderBinding, NameError,
    json::{Json, Object},
    schema::{self, HEADER_KEYWORD, Shape},
    split_name,
};

/// An MCP tool definition, with what its author or a manifest adds. Immutable, and cheap to clone.
#[derive(Debug, Clone)]
pub struct Action {
    definition: Arc<Definition>,
    labels: Arc<Labels>,
}

#[derive(Debug, Clone, Default)]
struct Labels {
    dotted: bool,
    tags: Vec<String>,
    description: Option<String>,
    compact_description: Option<String>,
    note: Option<String>,
}

/// A top-level field of an action's input.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name.
    pub name: Box<str>,
    /// Its description, which may be empty.
    pub description: Box<str>,
    /// Its type in brief, such as `string[]` or `"asc"|"desc"`.
    pub kind: Box<str>,
    /// Whether every call needs it.
    pub required: bool,
}

impl Action {
    /// Reads an MCP tool definition. The action has no namespace, even if its name has dots.
    ///
    /// A missing `inputSchema` or `type` is supplied, and an optional field of the wrong type is
    /// dropped. [`check`](Self::check) tells whether the schema is valid.
    pub fn parse(definition: &RawValue, limits: &Limits) -> Result<Self, DefinitionError> {
        Ok(Self { definition: Arc::new(Definition::parse(definition, limits)?), labels: Arc::default() })
    }

    /// Reads the name as dotted: what stands before its last dot becomes the namespace.
    pub fn namespaced(self) -> Result<Self, NameError> {
        split_name(self.name())?;
        Ok(self.label(|labels| labels.dotted = true))
    }

    /// Adds tags.
    #[must_use]
    pub fn with_tags(self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.label(|labels| {
            labels.tags.extend(tags.into_iter().map(Into::into));
            labels.tags.sort_unstable();
            labels.tags.dedup();
        })
    }

    /// Replaces the definition's description.
    #[must_use]
    pub fn with_description(self, text: impl Into<String>) -> Self {
        self.label(|labels| labels.description = Some(text.into()))
    }

    /// Sets the short text for summaries, and for views that ask for it.
    #[must_use]
    pub fn with_compact_description(self, text: impl Into<String>) -> Self {
        self.label(|labels| labels.compact_description = Some(text.into()))
    }

    /// Sets a sentence that follows the description wherever that is shown, in full or not.
    #[must_use]
    pub fn with_note(self, text: impl Into<String>) -> Self {
        self.label(|labels| labels.note = Some(text.into()))
    }

    /// Adds the fields of an object schema to the input schema, ahead of the action's own.
    /// A field that both declare must satisfy both.
    pub fn with_common_fields(self, common: &RawValue) -> Result<Self, DefinitionError> {
        let limits = self.definition.limits;
        within_limits(common, &limits)?;
        let merged = common::merge(self.schema(), &Json::parse(common)?)?;
        let mut fields = self.fields();
        fields.insert("inputSchema".to_owned(), merged);
        let definition = Definition::parse(&Json::Object(fields).to_raw(), &limits)?;
        Ok(Self { definition: Arc::new(definition), ..self })
    }

    fn label(mut self, change: impl FnOnce(&mut Labels)) -> Self {
        change(Arc::make_mut(&mut self.labels));
        self
    }

    /// The local name as authored, such as `billing.refund`.
    pub fn name(&self) -> &str {
        &self.definition.name
    }

    /// The namespace, if the action is [`namespaced`](Self::namespaced) and its name has a dot.
    pub fn namespace(&self) -> Option<&str> {
        self.name().rsplit_once('.').filter(|_| self.labels.dotted).map(|(namespace, _)| namespace)
    }

    /// What the action declares about its effects.
    pub fn hints(&self) -> Hints {
        self.definition.hints
    }

    /// The description or its replacement, without the note. It may be empty.
    pub fn description(&self) -> &str {
        self.labels.description.as_deref().unwrap_or(&self.definition.description)
    }

    /// The short description, if one was set.
    pub fn compact_description(&self) -> Option<&str> {
        self.labels.compact_description.as_deref()
    }

    /// The tags, sorted.
    pub fn tags(&self) -> &[String] {
        &self.labels.tags
    }

    /// The definition as it was given, repaired and without white space. Replacements do not show here.
    pub fn definition(&self) -> &RawValue {
        &self.definition.raw
    }

    /// The top-level fields of the input, also those that only a branch of the schema names.
    pub fn parameters(&self) -> &[Parameter] {
        self.definition.parameters.get_or_init(|| schema::parameters(&self.schema()).into())
    }

    /// Whether the input has a top-level field of this name.
    pub fn has_parameter(&self, name: &str) -> bool {
        self.parameters().iter().any(|parameter| *parameter.name == *name)
    }

    /// The name with its typed parameters, such as `billing.refund(id: string, amount?: number)`.
    pub fn signature(&self) -> String {
        let typed = |p: &Parameter| format!("{}{}: {}", p.name, if p.required { "" } else { "?" }, p.kind);
        format!("{}({})", self.name(), self.parameters().iter().map(typed).collect::<Vec<_>>().join(", "))
    }

    /// The parameters that clients mirror into HTTP headers. Marks that break the protocol's rules are left out.
    pub fn header_bindings(&self) -> &[HeaderBinding] {
        self.definition.headers.get_or_init(|| {
            let marked = self.may_mention(HEADER_KEYWORD);
            if marked { schema::take_invalid_headers(&mut self.schema()).into() } else { Box::default() }
        })
    }

    /// False only if no key or string of the definition holds `word`: a reason to skip parsing it.
    pub(crate) fn may_mention(&self, word: &str) -> bool {
        let text = self.definition().get();
        text.contains(word) || text.contains("\\u00")
    }

    pub(crate) fn note(&self) -> Option<&str> {
        self.labels.note.as_deref()
    }

    /// The definition's fields, with their values left as text.
    pub(crate) fn fields(&self) -> Object {
        self.parsed(1)
    }

    /// The definition, parsed `levels` deep. `parse` has shown that this cannot fail.
    pub(crate) fn parsed(&self, levels: usize) -> Object {
        Json::parse_levels(self.definition(), levels).unwrap_or_default().into_object()
    }

    pub(crate) fn schema(&self) -> Json {
        self.fields().swap_remove("inputSchema").unwrap_or_default().expand()
    }

    /// The input schema without unreachable definitions and other noise, where it is a plain object.
    fn tidy_schema(&self) -> Json {
        let schema = self.schema();
        Shape::of(&schema).map_or(schema, Shape::into_schema)
    }
}
