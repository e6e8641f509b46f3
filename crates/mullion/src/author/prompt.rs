//! Prompts.

use std::collections::HashMap;
use std::panic::Location;
use std::sync::Arc;

use mullion_wire::{Json, to_json};
use serde::Serialize;
use serde_json::Value;

use super::content::Content;
use super::context::Context;
use super::error::ToolError;
use super::handler::{Handler, Needs, Respond, Run, erase};
use futures_util::future::BoxFuture;

/// Starts a prompt.
#[track_caller]
pub fn prompt(name: impl Into<String>) -> PromptBuilder {
    PromptBuilder {
        name: name.into(),
        place: Location::caller(),
        description: None,
        completers: Completers::default(),
    }
}

type Completer = Arc<dyn Fn(Context, String) -> BoxFuture<'static, Vec<String>> + Send + Sync>;

/// What completes each argument of a prompt or variable of a template.
#[derive(Clone, Default)]
pub(crate) struct Completers(HashMap<String, Completer>);

impl Completers {
    pub fn add<Fut>(
        &mut self,
        argument: &str,
        complete: impl FnOnce(Context, String) -> Fut + Clone + Send + Sync + 'static,
    ) where
        Fut: Future<Output = Vec<String>> + Send + 'static,
    {
        self.0.insert(
            argument.to_owned(),
            Arc::new(move |context, typed| Box::pin(complete.clone()(context, typed))),
        );
    }

    pub async fn complete(&self, context: Context, argument: &str, typed: String) -> Vec<String> {
        match self.0.get(argument) {
            Some(completer) => completer(context, typed).await,
            None => Vec::new(),
        }
    }
}

/// A prompt that has no handler yet.
#[derive(Clone)]
#[must_use = "a prompt needs `.handle(...)`"]
pub struct PromptBuilder {
    pub(crate) name: String,
    pub(crate) place: &'static Location<'static>,
    description: Option<String>,
    pub(crate) completers: Completers,
}

impl PromptBuilder {
    /// Says what the prompt is for.
    pub fn describe(mut self, description: impl Into<String>) -> Self {
        self.description = Some(description.into());
        self
    }

    /// Suggests values for an argument, given what the user has typed of it.
    pub fn complete<F, Fut>(mut self, argument: &str, complete: F) -> Self
    where
        F: AsyncFn(Context, String) -> Fut::Output
            + FnOnce(Context, String) -> Fut
            + Clone
            + Send
            + Sync
            + 'static,
        Fut: Future<Output = Vec<String>> + Send + 'static,
    {
        self.completers.add(argument, complete);
        self
    }

    /// Finishes the prompt. The fields of the handler's input are the prompt's arguments: strings, numbers or booleans.
    pub fn handle<P: 'static, H, E>(self, handler: H) -> Prompt
    where
        H: Handler<P, Output: Respond<Vec<Message>, E>>,
        E: Into<ToolError>, // After `?` in a closure, name the error's type: `Ok::<_, ToolError>(value)`
    {
        Prompt { spec: self, needs: H::needs(), run: erase(handler) }
    }
}

/// A prompt, ready for a [`Registry`](crate::Registry).
#[derive(Clone)]
#[must_use = "a prompt does nothing until a registry has it"]
pub struct Prompt {
    pub(crate) spec: PromptBuilder,
    pub(crate) needs: Needs,
    pub(crate) run: Run<Vec<Message>>,
}

#[derive(Serialize)]
struct Definition<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<&'a str>,
    arguments: Vec<Argument<'a>>,
}

#[derive(Serialize)]
struct Argument<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<&'a Value>,
    required: bool,
}

impl Prompt {
    pub(crate) fn definition(&self) -> Json {
        let input = self.needs.inputs.first();
        let required = input.and_then(|input| input.get("required")?.as_array());
        let fields = input.and_then(|input| input.get("properties")?.as_object());
        let arguments = fields.into_iter().flatten().map(|(name, field)| Argument {
            name,
            description: field.get("description"),
            required: required.is_some_and(|required| required.iter().any(|field| field == name)),
        });
        let description = self.spec.description.as_deref();
        to_json(&Definition { name: &self.spec.name, description, arguments: arguments.collect() })
    }
}

/// One message of a prompt.
#[derive(Debug, Clone, Serialize)]
pub struct Message {
    role: &'static str,
    content: Content,
}

impl Message {
    /// A message from the user.
    pub fn user(content: impl Into<Content>) -> Self {
        Self { role: "user", content: content.into() }
    }

    /// A message from the assistant.
    pub fn assistant(content: impl Into<Content>) -> Self {
        Self { role: "assistant", content: content.into() }
    }
}

impl Respond<Vec<Message>> for Vec<Message> {
    fn respond(self) -> Result<Self, ToolError> {
        Ok(self)
    }
}

impl Respond<Vec<Message>> for String {
    fn respond(self) -> Result<Vec<Message>, ToolError> {
        Ok(vec![Message::user(self)])
    }
}

impl Respond<Vec<Message>> for &'static str {
    fn respond(self) -> Result<Vec<Message>, ToolError> {
        Ok(vec![Message::user(self)])
    }
}
