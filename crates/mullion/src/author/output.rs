//! What an action returns.

use mullion_wire::{Json, Object, to_json};
use schemars::{JsonSchema, Schema};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::content::Content;
use super::error::ToolError;
use super::handler::Respond;
use super::schema;

/// A tool result. For the common cases, return a string, a [`Content`] or a [`Structured`] instead.
#[derive(Debug, Clone, Default)]
pub struct Output {
    content: Vec<Content>,
    rest: Object,
    pub(crate) suggestions: Vec<String>,
}

impl Output {
    /// A result of one block.
    pub fn new(content: impl Into<Content>) -> Self {
        Self { content: vec![content.into()], ..Self::default() }
    }

    /// A result whose text is `value` as JSON, with no output schema.
    pub fn json(value: &impl Serialize) -> Result<Self, ToolError> {
        Ok(Self::new(serde_json::to_string(value)?))
    }

    /// A `CallToolResult` as the protocol spells it.
    pub fn raw(result: &impl Serialize) -> Result<Self, ToolError> {
        let mut rest = Object::parse(&serde_json::value::to_raw_value(result)?)?;
        let blocks = rest.remove("content").map(|blocks| serde_json::from_str::<Vec<Json>>(blocks.get()));
        let content = blocks.transpose()?.into_iter().flatten().map(Content::raw).collect();
        Ok(Self { content, rest, suggestions: Vec::new() })
    }

    /// Adds a block.
    pub fn and(mut self, content: impl Into<Content>) -> Self {
        self.content.push(content.into());
        self
    }

    /// Suggests an action to call next, by its dotted name.
    ///
    /// It is written as this caller would call it, and left out if the caller cannot.
    pub fn suggest(mut self, action: impl Into<String>) -> Self {
        self.suggestions.push(action.into());
        self
    }

    pub(crate) fn is_error(&self) -> bool {
        self.rest.read("isError") == Some(true)
    }
}

impl Serialize for Output {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut result = serializer.serialize_map(None)?;
        result.serialize_entry("content", &self.content)?;
        self.rest.iter().try_for_each(|(key, value)| result.serialize_entry(key, value))?;
        result.end()
    }
}

/// A typed result. The action gets `T`'s schema as its `outputSchema`.
#[derive(Debug, Clone)]
pub struct Structured<T>(pub T);

impl<T> Structured<T> {
    /// Suggests an action to call next, as [`Output::suggest`] does.
    pub fn suggest(self, action: impl Into<String>) -> Suggesting<T> {
        Suggesting { result: self, actions: vec![action.into()] }
    }
}

/// A [`Structured`] result with suggestions.
#[derive(Debug, Clone)]
pub struct Suggesting<T> {
    result: Structured<T>,
    actions: Vec<String>,
}

impl<T> Suggesting<T> {
    /// Suggests one more action.
    pub fn suggest(mut self, action: impl Into<String>) -> Self {
        self.actions.push(action.into());
        self
    }
}

impl<T: Serialize + JsonSchema> Respond<Output> for Structured<T> {
    fn respond(self) -> Result<Output, ToolError> {
        let value = serde_json::value::to_raw_value(&self.0)?;
        // Clients from before structured content read the text.
        let mut output = Output::new(value.get());
        output.rest.set("structuredContent", value);
        Ok(output)
    }

    fn schema() -> Option<Schema> {
        Some(schema::output::<T>())
    }
}

impl<T: Serialize + JsonSchema> Respond<Output> for Suggesting<T> {
    fn respond(self) -> Result<Output, ToolError> {
        Ok(Output { suggestions: self.actions, ..self.result.respond()? })
    }

    fn schema() -> Option<Schema> {
        <Structured<T> as Respond<Output>>::schema()
    }
}

impl Respond<Output> for Output {
    fn respond(self) -> Result<Output, ToolError> {
        Ok(self)
    }
}

impl Respond<Output> for () {
    fn respond(self) -> Result<Output, ToolError> {
        Ok(Output::new("Done."))
    }
}

/// Untyped JSON, sent as text.
impl Respond<Output> for serde_json::Value {
    fn respond(self) -> Result<Output, ToolError> {
        Ok(Output::new(to_json(&self).get()))
    }
}

macro_rules! one_block {
    ($($kind:ty),*) => {$(
        impl Respond<Output> for $kind {
            fn respond(self) -> Result<Output, ToolError> {
                Ok(Output::new(self))
            }
        }
    )*};
}

one_block!(String, &'static str, Content);
