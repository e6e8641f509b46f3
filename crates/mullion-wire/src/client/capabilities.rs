//! What a server is told that the client can do.

use serde_json::json;

use super::options::{ClientOptions, Roots};
use crate::protocol::capabilities::apps_extensions;
use crate::protocol::meta;
use crate::{Capabilities, Json, Object, to_json};

/// For `initialize`: all that any caller might offer. Each question is checked against its own caller.
pub(crate) fn for_session(options: &ClientOptions) -> Object {
    let mut declared = for_own_requests();
    declared.set("elicitation", to_json(&json!({ "form": {}, "url": {} })));
    declared.set("sampling", to_json(&json!({ "tools": {} })));
    if options.roots != Roots::Undeclared {
        declared.set("roots", to_json(&json!({ "listChanged": true })));
    }
    declared
}

/// For a stateless request that has no caller. Some servers list the tools of MCP Apps only if those are declared.
pub(crate) fn for_own_requests() -> Object {
    Object::from_iter([("extensions".to_owned(), to_json(&apps_extensions()))])
}

/// For a caller's stateless request: what the caller declared, as far as it is relayed. `None` if that is nothing.
pub(crate) fn for_caller(caller: &Capabilities, roots: Roots, with_tasks: bool) -> Option<Json> {
    if caller.declared().is_empty() && !with_tasks {
        return None;
    }
    let mut declared = caller.declared().clone();
    declared.retain(|key| key != "tasks" && (key != "roots" || roots == Roots::Relayed));
    let mut extensions: Object = declared.read("extensions").unwrap_or_default();
    if with_tasks != extensions.remove(meta::TASKS_EXTENSION).is_some() {
        if with_tasks {
            extensions.set(meta::TASKS_EXTENSION, to_json(&Object::default()));
        }
        declared.set("extensions", to_json(&extensions));
    }
    Some(to_json(&declared))
}
