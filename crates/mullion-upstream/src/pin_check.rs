//! Holding each instance to its app's pin.
//!
//! The endpoint checks the list of one instance. Another may have started from a newer version of the server.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use futures_util::FutureExt;
use mullion::provider::{Json, Permit};
use mullion_wire::client::{Client, ClientError};
use mullion_wire::{List, Object};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::launcher::Launcher;
use crate::offers::RELIST_INTERVAL;

/// What an instance's own connection listed last.
#[derive(Default)]
pub(crate) struct PinCheck(Mutex<Option<Listed>>);

struct Listed {
    client: Weak<Client>,
    at: Instant,
    tools: HashMap<String, Json>,
}

impl PinCheck {
    /// Fails unless `client` lists `tool` as it was pinned.
    pub async fn verify(
        &self,
        launcher: &Launcher,
        client: &Arc<Client>,
        permit: &Permit,
        tool: &str,
    ) -> Result<(), ClientError> {
        let passes = |listed: &Listed| listed.tools.get(tool).is_some_and(|it| permit.passes_pin(it));
        let mut last = self.0.lock().await;
        let has_changed = client.lists_changed().now_or_never().is_some();
        last.take_if(|it| {
            has_changed || it.at.elapsed() > RELIST_INTERVAL || !it.client.ptr_eq(&Arc::downgrade(client))
        });
        if last.as_ref().is_some_and(passes) {
            return Ok(());
        }
        let at = Instant::now();
        let tools = client.list(List::Tools, at + launcher.settings.client.start_timeout).await;
        let tools = tools
            .map_err(|error| ClientError::Unreachable(format!("its tools could not be listed: {error}")))?;
        let named = |tool: Json| Some((Object::parse(&tool).ok()?.read("name")?, tool));
        // Backwards, so that of two with one name the first stays, as it does for the endpoint.
        let tools = tools.into_iter().rev().filter_map(named).collect();
        if passes(last.insert(Listed { client: Arc::downgrade(client), at, tools })) {
            return Ok(());
        }
        let why = format!("an instance's tool {tool:?} has changed since it was pinned");
        Err(ClientError::Unreachable(launcher.diagnostics.failure(&why)))
    }
}
