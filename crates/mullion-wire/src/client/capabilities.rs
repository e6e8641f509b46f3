//! What a server is told that the client can do.

use serde_json::json;

use super::options::Roots;
use crate::protocol::capabilities::apps_extensions;
use crate::protocol::meta;
use crate::{Capabilities, Object, to_json};

/// For `initialize`. With unknown callers it is all that one might offer: each question is checked against its own.
pub(crate) fn for_session(callers: Option<&Capabilities>, roots: Roots) -> Object {
    let mut declared = for_own_requests(callers, roots);
    if callers.is_none() {
        declared.set("elicitation", to_json(&json!({ "form": {}, "url": {} })));
        declared.set("sampling", to_json(&json!({ "tools": {} })));
    }
    if roots != Roots::Undeclared && callers.is_none_or(|callers| callers.has("roots")) {
        declared.set("roots", to_json(&json!({ "listChanged": true })));
    }
    declared
}

/// For a stateless request that has no caller. Some servers list the tools of MCP Apps only if those are declared.
pub(crate) fn for_own_requests(callers: Option<&Capabilities>, roots: Roots) -> Object {
    match callers {
        Some(callers) => for_caller(callers, roots, false),
        None => Object::from_iter([("extensions".to_owned(), to_json(&apps_extensions()))]),
    }
}

/// For a caller's stateless request: what the caller declared, as far as it is relayed.
pub(crate) fn for_caller(caller: &Capabilities, roots: Roots, with_tasks: bool) -> Object {
    let mut declared = caller.declared().clone();
    declared.retain(|key| key != "tasks" && (key != "roots" || roots == Roots::Relayed));
    let mut extensions: Object = declared.read("extensions").unwrap_or_default();
    if with_tasks != extensions.remove(meta::TASKS_EXTENSION).is_some() {
        if with_tasks {
            extensions.set(meta::TASKS_EXTENSION, to_json(&Object::default()));
        }
        declared.set("extensions", to_json(&extensions));
    }
    declared
}

/// Whether `caller` can be asked something that a server which was `told` less would not ask.
pub(crate) fn exceeds(caller: &Capabilities, told: &Capabilities, roots: Roots) -> bool {
    let gains = |name| caller.has(name) && !told.has(name);
    let gains_feature = |name, feature| !told.has_feature(name, feature) && caller.has_feature(name, feature);
    gains("elicitation")
        || gains("sampling")
        || (roots == Roots::Relayed && gains("roots"))
        || gains_feature("elicitation", "url")
        || gains_feature("sampling", "tools")
}
