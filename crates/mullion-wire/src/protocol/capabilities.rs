//! What a client has declared that it can do.

use std::sync::Arc;

use serde_json::{Value, json};

use super::input::InputRequest;
use super::meta;
use crate::json::members::Members;
use crate::rpc::error::RpcError;
use crate::rpc::message::without_bom;
use crate::{Json, Object, to_json};

/// A client's `capabilities` object.
#[derive(Debug, Clone, Default)]
pub struct Capabilities(Arc<Object>);

impl Capabilities {
    /// The capabilities that `declared` lists.
    pub fn new(declared: Object) -> Self {
        Self(Arc::new(declared))
    }

    /// What a client declares in `message`, if that is an `initialize` or a stateless request.
    pub fn declared_in(message: &[u8]) -> Option<Self> {
        let message: Members = serde_json::from_slice(without_bom(message)).ok()?;
        let params = Members::of(message.get("params")?)?;
        let declared = match message.read::<String>("method")?.as_str() {
            "initialize" => params.read("capabilities"),
            _ => Members::of(params.get("_meta")?)?.read(meta::CLIENT_CAPABILITIES),
        };
        declared.map(Self::new)
    }

    pub(crate) fn declared(&self) -> &Object {
        &self.0
    }

    /// Whether the client declared `name`, such as `sampling`.
    pub fn has(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|settings| settings.get().starts_with('{'))
    }

    /// Whether the client shows MCP Apps: the `ui://` pages that tools can come with.
    pub fn has_apps_extension(&self) -> bool {
        self.has_feature("extensions", meta::APPS_EXTENSION)
    }

    /// Whether the client is a gateway that wants the actions of each group listed one by one.
    pub fn opens_groups(&self) -> bool {
        self.has(meta::OPEN_GROUPS)
    }

    pub(crate) fn opening_groups(&self) -> Self {
        let mut declared = self.declared().clone();
        declared.set(meta::OPEN_GROUPS, to_json(&Object::default()));
        Self::new(declared)
    }

    /// Whether the client may be sent `request`.
    pub fn can_answer(&self, request: &InputRequest) -> bool {
        self.missing_for(request).is_none()
    }

    /// What the client would have to declare before it may be sent `request`, if it has not.
    pub(crate) fn missing_for(&self, request: &InputRequest) -> Option<(&'static str, Json)> {
        let params = request.params.as_deref().and_then(Members::of).unwrap_or_default();
        let uses = |key| params.get(key).is_some_and(|value| value.get() != "null");
        let (name, feature) = match request.method.as_str() {
            InputRequest::ELICIT if params.read::<String>("mode").as_deref() == Some("url") => {
                ("elicitation", Some("url"))
            }
            // Forms are implied, unless the client names only the other mode.
            InputRequest::ELICIT => ("elicitation", self.has_feature("elicitation", "url").then_some("form")),
            InputRequest::SAMPLE => ("sampling", (uses("tools") || uses("toolChoice")).then_some("tools")),
            _ => ("roots", None),
        };
        match feature {
            Some(feature) => {
                (!self.has_feature(name, feature)).then(|| (name, to_json(&json!({ feature: {} }))))
            }
            None => (!self.has(name)).then(|| (name, to_json(&json!({})))),
        }
    }

    pub(crate) fn has_feature(&self, name: &str, feature: &str) -> bool {
        let settings = self.0.get(name).and_then(Members::of);
        settings.and_then(|settings| settings.get(feature)).is_some_and(|value| value.get().starts_with('{'))
    }

    pub(crate) fn has_tasks_extension(&self) -> bool {
        self.has_feature("extensions", meta::TASKS_EXTENSION)
    }
}

/// The `extensions` of a client that shows MCP Apps, in the one media type that is defined for them.
pub(crate) fn apps_extensions() -> Value {
    json!({ meta::APPS_EXTENSION: { "mimeTypes": ["text/html;profile=mcp-app"] } })
}

/// The error for a stateless request that can be served only as a task, from a client that takes none.
pub(crate) fn tasks_required() -> RpcError {
    RpcError::missing_capability(
        meta::TASKS_EXTENSION,
        &json!({ "extensions": { meta::TASKS_EXTENSION: {} } }),
    )
}
