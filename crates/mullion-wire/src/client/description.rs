//! What a server declares when a connection opens.

use serde_json::value::RawValue;

use crate::json::members::Members;
use crate::protocol::meta;
use crate::{Capabilities, List, Object, Revision};

/// What a server said of itself.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ServerDescription {
    /// The revision that the connection speaks.
    pub revision: Revision,
    /// Its guidance for the agent.
    pub instructions: Option<String>,
    /// Whether it has prompts.
    pub prompts: bool,
    /// Whether it has resources.
    pub resources: bool,
    /// Whether it may run a call as a task.
    pub tasks: bool,
    /// Whether it was sent `server/discover` and does not know it. Some servers log many errors then.
    pub rejected_probe: bool,
    /// The callers' capabilities, if its session was opened with just those.
    pub(crate) told: Option<Capabilities>,
    pub(crate) tools: bool,
    pub(crate) logging: bool,
    pub(crate) announces_changes: bool,
}

impl ServerDescription {
    pub(crate) fn read(revision: Revision, result: &Object) -> Self {
        let at = |path: &[&str]| {
            let found =
                path.iter().try_fold(result.get("capabilities")?, |json, key| Members::of(json)?.get(key));
            found.map(RawValue::get)
        };
        let has = |path: &[&str]| at(path).is_some_and(|json| !matches!(json, "null" | "false"));
        let tasks: &[&str] = if revision.has_handshake() {
            &["tasks", "requests", "tools", "call"]
        } else {
            &["extensions", meta::TASKS_EXTENSION]
        };
        Self {
            revision,
            instructions: result.read("instructions"),
            resources: has(&["resources"]),
            tasks: has(tasks),
            rejected_probe: false,
            told: None,
            tools: has(&["tools"]),
            prompts: has(&["prompts"]),
            logging: has(&["logging"]),
            announces_changes: ["tools", "prompts", "resources"]
                .iter()
                .any(|list| has(&[list, "listChanged"])),
        }
    }

    pub(crate) fn declares(&self, list: List) -> bool {
        match list {
            List::Tools => self.tools,
            List::Prompts => self.prompts,
            List::Resources | List::Templates => self.resources,
        }
    }
}
