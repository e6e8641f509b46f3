//! Tools that change the lists and a resource, so that notifications can be observed.

use std::sync::Arc;

use mullion::{LiveRegistry, RegistryError, State, action, prompt, query, resource};
use parking_lot::Mutex;

const WATCHED: &str = "test://watched-resource";

/// Rebuilds the app's registry from the number of changes so far.
#[derive(Clone)]
pub struct Changes {
    live: LiveRegistry,
    editions: Arc<Mutex<Editions>>,
}

#[derive(Default)]
struct Editions {
    tool: u64,
    prompt: u64,
    resource: u64,
}

impl Changes {
    pub fn new(live: LiveRegistry) -> Self {
        Self { live, editions: Arc::default() }
    }

    pub fn publish(&self) -> Result<(), RegistryError> {
        let editions = self.editions.lock();
        let changing_tool = query("changing_tool").describe(format!("A tool in edition {}.", editions.tool));
        let changing_prompt =
            prompt("changing_prompt").describe(format!("A prompt in edition {}.", editions.prompt));
        let watched =
            resource(WATCHED, "watched").describe("A text that changes on request.").mime_type("text/plain");
        let registry = crate::fixtures()?
            .state(self.clone())
            .merge(changing_tool.handle(async || "Still here."))?
            .merge(changing_prompt.handle(async || "Still here."))?
            .merge(watched.handle(read_watched))?
            .merge(action("trigger_tool_change").describe("Changes the tool list.").handle(change_tool))?
            .merge(
                action("trigger_prompt_change").describe("Changes the prompt list.").handle(change_prompt),
            )?
            .merge(
                action("trigger_resource_update").describe("Changes the watched resource.").handle(update),
            )?;
        self.live.replace(registry);
        Ok(())
    }
}

async fn change_tool(changes: State<Changes>) -> Result<(), RegistryError> {
    changes.editions.lock().tool += 1;
    changes.publish()
}

async fn change_prompt(changes: State<Changes>) -> Result<(), RegistryError> {
    changes.editions.lock().prompt += 1;
    changes.publish()
}

async fn update(changes: State<Changes>) {
    changes.editions.lock().resource += 1;
    changes.live.resource_updated(WATCHED);
}

async fn read_watched(changes: State<Changes>) -> String {
    format!("Edition {}", changes.editions.lock().resource)
}
