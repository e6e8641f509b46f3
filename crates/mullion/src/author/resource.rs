//! Resources and resource templates.

use std::panic::Location;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mullion_wire::{Json, Object, to_json};
use serde::Serialize;

use super::context::Context;
use super::error::ToolError;
use super::handler::{Handler, Needs, Respond, Run, erase};
use super::output::Structured;
use super::prompt::Completers;
use crate::uri_template::UriTemplate;

/// Starts a resource or, if `uri` has `{variables}`, a resource template.
#[track_caller]
pub fn resource(uri: impl Into<String>, name: impl Into<String>) -> ResourceBuilder {
    let uri = uri.into();
    ResourceBuilder {
        template: uri.contains('{').then(|| UriTemplate::new(&uri)),
        uri,
        name: name.into(),
        place: Location::caller(),
        description: None,
        mime_type: None,
        completers: Completers::default(),
    }
}

/// A resource that has no handler yet.
#[derive(Clone)]
#[must_use = "a resource needs `.handle(...)`"]
pub struct ResourceBuilder {
    pub(crate) uri: String,
    pub(crate) template: Option<UriTemplate>,
    name: String,
    pub(crate) place: &'static Location<'static>,
    description: Option<String>,
    pub(crate) mime_type: Option<String>,
    pub(crate) completers: Completers,
}

impl ResourceBuilder {
    /// Says what the resource holds.
    pub fn describe(mut self, description: impl Into<String>) -> Self {
        self.description = Some(description.into());
        self
    }

    /// Gives its media type.
    pub fn mime_type(mut self, mime_type: impl Into<String>) -> Self {
        self.mime_type = Some(mime_type.into());
        self
    }

    /// Suggests values for a variable, given what the user has typed of it.
    pub fn complete<F, Fut>(mut self, variable: &str, complete: F) -> Self
    where
        F: AsyncFn(Context, String) -> Fut::Output
            + FnOnce(Context, String) -> Fut
            + Clone
            + Send
            + Sync
            + 'static,
        Fut: Future<Output = Vec<String>> + Send + 'static,
    {
        self.completers.add(variable, complete);
        self
    }

    /// Finishes the resource. The handler's input has the template's variables, percent-decoded: strings, numbers or booleans.
    pub fn handle<P: 'static, H, E>(self, handler: H) -> Resource
    where
        H: Handler<P, Output: Respond<Contents, E>>,
        E: Into<ToolError>, // After `?` in a closure, name the error's type: `Ok::<_, ToolError>(value)`
    {
        Resource { spec: self, needs: H::needs(), run: erase(handler) }
    }
}

/// A resource or template, ready for a [`Registry`](crate::Registry).
#[derive(Clone)]
#[must_use = "a resource does nothing until a registry has it"]
pub struct Resource {
    pub(crate) spec: ResourceBuilder,
    pub(crate) needs: Needs,
    pub(crate) run: Run<Contents>,
}

impl Resource {
    pub(crate) fn definition(&self) -> Json {
        let spec = &self.spec;
        strings([
            (if spec.template.is_some() { "uriTemplate" } else { "uri" }, Some(&spec.uri)),
            ("name", Some(&spec.name)),
            ("description", spec.description.as_deref()),
            ("mimeType", spec.mime_type.as_deref()),
        ])
    }
}

/// What a resource holds.
#[derive(Debug, Clone)]
pub struct Contents {
    member: &'static str,
    body: String,
    mime_type: Option<String>,
}

impl Contents {
    /// Text.
    pub fn text(text: impl Into<String>) -> Self {
        Self { member: "text", body: text.into(), mime_type: None }
    }

    /// Bytes.
    pub fn blob(bytes: &[u8]) -> Self {
        Self { member: "blob", body: BASE64_STANDARD.encode(bytes), mime_type: None }
    }

    /// Gives the media type, in place of the resource's own.
    pub fn mime_type(mut self, mime_type: impl Into<String>) -> Self {
        self.mime_type = Some(mime_type.into());
        self
    }

    pub(crate) fn at(&self, uri: &str, mime_type: Option<&str>) -> Json {
        let mime_type = self.mime_type.as_deref().or(mime_type);
        strings([("uri", Some(uri)), ("mimeType", mime_type), (self.member, Some(&self.body))])
    }
}

fn strings<const N: usize>(members: [(&str, Option<&str>); N]) -> Json {
    let present = members.into_iter().filter_map(|(key, value)| Some((key.to_owned(), to_json(value?))));
    to_json(&present.collect::<Object>())
}

impl Respond<Contents> for Contents {
    fn respond(self) -> Result<Self, ToolError> {
        Ok(self)
    }
}

impl<T: Serialize> Respond<Contents> for Structured<T> {
    fn respond(self) -> Result<Contents, ToolError> {
        Ok(Contents::text(serde_json::to_string(&self.0)?).mime_type("application/json"))
    }
}

impl Respond<Contents> for String {
    fn respond(self) -> Result<Contents, ToolError> {
        Ok(Contents::text(self))
    }
}

impl Respond<Contents> for &'static str {
    fn respond(self) -> Result<Contents, ToolError> {
        Ok(Contents::text(self))
    }
}
