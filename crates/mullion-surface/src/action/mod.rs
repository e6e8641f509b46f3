//! One operation with a schema.

mod common;
mod definition;
mod deprecation;
mod hints;
mod origin;
mod ui;
mod validation;

use std::sync::Arc;

use definition::{Definition, within_limits};
pub use hints::Hints;
pub use origin::Origin;
use serde_json::value::RawValue;
pub use validation::{Invalid, Validation};

use crate::{
    error::DefinitionError,
    json::{Json, Object},
    limits::Limits,
    names::{NameError, split_name},
    schema::{self, HEADER_KEYWORD, HeaderBinding, Parameter},
};

/// An MCP tool definition, with what its author or a manifest adds. Immutable, and cheap to clone.
#[derive(Debug, Clone)]
pub struct Action {
    definition: Arc<Definition>,
    overrides: Arc<Overrides>,
}

#[derive(Debug, Clone, Default)]
struct Overrides {
    dotted: bool,
    default_namespace: Option<String>,
    tags: Vec<String>,
    restricted_as: Option<String>,
    description: Option<String>,
    compact_description: Option<String>,
    note: Option<String>,
    validation: Validation,
    refuses_undeclared: bool,
}

impl Action {
    /// Reads an MCP tool definition. The action has no namespace, even if its name has dots.
    ///
    /// A missing `inputSchema` or `type` is supplied, and an optional field of the wrong type is
    /// dropped. [`check`](Self::check) tells whether the schema is valid.
    pub fn parse(definition: &RawValue, limits: &Limits) -> Result<Self, DefinitionError> {
        Ok(Self { definition: Arc::new(Definition::parse(definition, limits)?), overrides: Arc::default() })
    }

    /// Reads the name as dotted: what stands before its last dot becomes the namespace.
    pub fn namespaced(self) -> Result<Self, NameError> {
        split_name(self.name())?;
        Ok(self.overriding(|overrides| overrides.dotted = true))
    }

    /// Groups it in `namespace`, unless its name or a [`NamespacePattern`](crate::NamespacePattern) gives another.
    #[must_use]
    pub fn with_default_namespace(self, namespace: impl Into<String>) -> Self {
        self.overriding(|overrides| overrides.default_namespace = Some(namespace.into()))
    }

    /// Has what restricts the name `other` cover it too. What grants that name does not.
    #[must_use]
    pub fn restricted_as(self, other: impl Into<String>) -> Self {
        self.overriding(|overrides| overrides.restricted_as = Some(other.into()))
    }

    /// Adds tags.
    #[must_use]
    pub fn with_tags(self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.overriding(|overrides| {
            overrides.tags.extend(tags.into_iter().map(Into::into));
            overrides.tags.sort_unstable();
            overrides.tags.dedup();
        })
    }

    /// Replaces the definition's description.
    #[must_use]
    pub fn with_description(self, text: impl Into<String>) -> Self {
        self.overriding(|overrides| overrides.description = Some(text.into()))
    }

    /// Sets the short text for summaries, and for views that ask for it.
    #[must_use]
    pub fn with_compact_description(self, text: impl Into<String>) -> Self {
        self.overriding(|overrides| overrides.compact_description = Some(text.into()))
    }

    /// Adds a sentence that follows the description wherever that is shown, in full or not.
    #[must_use]
    pub fn with_note(self, text: impl Into<String>) -> Self {
        let note = self.note().map(|earlier| format!("{earlier} ")).unwrap_or_default() + &text.into();
        self.overriding(|overrides| overrides.note = Some(note))
    }

    /// Sets how its arguments are validated.
    #[must_use]
    pub fn with_validation(self, validation: Validation) -> Self {
        self.overriding(|overrides| overrides.validation = validation)
    }

    /// Refuses fields that the schema does not declare, at any depth and in every form, except where the schema
    /// says that it takes others. It is for a handler that would ignore them.
    #[must_use]
    pub fn refusing_undeclared_fields(self) -> Self {
        self.overriding(|overrides| overrides.refuses_undeclared = true)
    }

    /// Adds the fields of an object schema to the input schema, ahead of the action's own.
    /// A field that both declare must satisfy both.
    pub fn with_common_fields(self, common: &RawValue) -> Result<Self, DefinitionError> {
        within_limits(common, &self.definition.limits)?;
        let merged = common::merge(self.schema(), &Json::parse(common)?)?;
        self.with_schema(merged)
    }

    /// Replaces the input schema.
    pub fn with_input_schema(self, schema: &RawValue) -> Result<Self, DefinitionError> {
        within_limits(schema, &self.definition.limits)?;
        self.with_schema(Json::parse(schema)?)
    }

    fn with_schema(self, schema: Json) -> Result<Self, DefinitionError> {
        let mut fields = self.parsed(1);
        fields.insert("inputSchema".to_owned(), schema);
        let definition = Definition::parse(&Json::Object(fields).to_raw(), &self.definition.limits)?;
        Ok(Self { definition: Arc::new(definition), ..self })
    }

    fn overriding(mut self, change: impl FnOnce(&mut Overrides)) -> Self {
        change(Arc::make_mut(&mut self.overrides));
        self
    }

    /// The local name as authored, such as `billing.refund`.
    pub fn name(&self) -> &str {
        &self.definition.name
    }

    /// The namespace, if the action is [`namespaced`](Self::namespaced) and its name has a dot.
    pub fn namespace(&self) -> Option<&str> {
        self.name().rsplit_once('.').filter(|_| self.overrides.dotted).map(|(namespace, _)| namespace)
    }

    pub(crate) fn default_namespace(&self) -> Option<&str> {
        self.overrides.default_namespace.as_deref()
    }

    /// The group that it is in at the Mullion server that it comes from.
    pub fn origin(&self) -> Option<&Origin> {
        self.definition.origin.as_deref()
    }

    /// The names that stand for it in rules besides its own, narrowest first.
    pub fn aliases(&self) -> &[String] {
        self.origin().map_or(&[], |origin| &origin.aliases)
    }

    /// The names besides its own under which a restriction covers it.
    pub fn restricting_aliases(&self) -> &[String] {
        self.origin().map_or(self.overrides.restricted_as.as_slice(), |origin| &origin.aliases)
    }

    /// Its local name, and then those.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.name()).chain(self.restricting_aliases().iter().map(String::as_str))
    }

    /// What the action declares about its effects.
    pub fn hints(&self) -> Hints {
        self.definition.hints
    }

    /// Whether its definition or description says that it is deprecated.
    pub fn is_deprecated(&self) -> bool {
        self.definition.is_deprecated || deprecation::is_stated(self.description())
    }

    /// The URI of the MCP Apps page that shows the action's result.
    pub fn page(&self) -> Option<&str> {
        self.definition.ui.as_ref()?.page.as_deref()
    }

    /// False for an action that only its app's pages are meant to call.
    pub fn is_visible_to_model(&self) -> bool {
        self.definition.ui.as_ref().is_none_or(|ui| ui.visible_to_model)
    }

    /// False for an action that its app's pages must not call.
    pub fn is_visible_to_page(&self) -> bool {
        self.definition.ui.as_ref().is_none_or(|ui| ui.visible_to_page)
    }

    /// The description or its replacement, without the note. It may be empty.
    pub fn description(&self) -> &str {
        self.overrides.description.as_deref().unwrap_or(&self.definition.description)
    }

    /// The short description, if one was set.
    pub fn compact_description(&self) -> Option<&str> {
        self.overrides.compact_description.as_deref()
    }

    /// The tags, sorted.
    pub fn tags(&self) -> &[String] {
        &self.overrides.tags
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
        self.signature_as(self.name())
    }

    fn signature_as(&self, name: &str) -> String {
        let typed = |p: &Parameter| format!("{}{}: {}", p.name, if p.required { "" } else { "?" }, p.kind);
        format!("{name}({})", self.parameters().iter().map(typed).collect::<Vec<_>>().join(", "))
    }

    /// The parameters that clients mirror into HTTP headers. Marks that break the protocol's rules are left out.
    pub fn header_bindings(&self) -> &[HeaderBinding] {
        self.definition.headers.get_or_init(|| {
            let marked = self.may_mention(HEADER_KEYWORD);
            if marked { schema::take_invalid_headers(&mut self.schema()).into() } else { Box::default() }
        })
    }

    /// Whether clients act on something in the definition that they look up by tool: header bindings,
    /// support for tasks, or a user interface.
    pub(crate) fn needs_own_tool(&self) -> bool {
        if self.definition.ui.is_some() || !self.header_bindings().is_empty() {
            return true;
        }
        let is_default =
            |key: &str, value: &Json| key == "taskSupport" && value.as_str() == Some("forbidden");
        self.may_mention("\"execution\"")
            && Json::Object(self.parsed(3)).members("execution").any(|(key, value)| !is_default(key, value))
    }

    /// A size that no tool with its whole definition can be below. It is known without rendering one.
    pub(crate) fn least_bytes(&self) -> usize {
        self.definition.description_bytes
    }

    /// A cheap test that saves parsing: if it is false, no key or string of the definition holds `word`.
    pub(crate) fn may_mention(&self, word: &str) -> bool {
        let text = self.definition().get();
        text.contains(word) || text.contains("\\u00")
    }

    pub(crate) fn note(&self) -> Option<&str> {
        self.overrides.note.as_deref()
    }

    /// The definition's fields that clients are shown, with their values left as text.
    pub(crate) fn fields(&self) -> Object {
        let mut fields = self.parsed(1);
        if self.origin().is_some() {
            Origin::remove_from(&mut fields);
        }
        fields
    }

    /// The definition, parsed `levels` deep. `parse` has shown that this cannot fail.
    pub(crate) fn parsed(&self, levels: usize) -> Object {
        Json::parse_levels(self.definition(), levels).unwrap_or_default().into_object()
    }

    pub(crate) fn schema(&self) -> Json {
        self.parsed(1).swap_remove("inputSchema").unwrap_or_default().expand()
    }
}
