//! Holding each instance to its app's pin.
//!
//! The endpoint checks the list of one instance. Another may have started from a newer version of the server.

use std::collections::HashMap;

use mullion::provider::{Json, Permit};
use mullion_wire::client::{Client, ClientError};
use mullion_wire::{List, Object};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::launcher::Launcher;
use crate::listing::{Listing, list};

/// What an instance's own connection listed last.
#[derive(Default)]
pub(crate) struct PinCheck(Mutex<Option<Listed>>);

struct Listed {
    /// [`Listing::epoch`] just before.
    epoch: Option<u64>,
    tools: HashMap<String, Json>,
}

impl PinCheck {
    /// Fails unless `client` lists `tool` as it was pinned.
    pub async fn verify(
        &self,
        launcher: &Launcher,
        listing: &Listing,
        client: &Client,
        permit: &Permit,
        tool: &str,
    ) -> Result<(), ClientError> {
        let passes = |listed: &Listed| listed.tools.get(tool).is_some_and(|it| permit.passes_pin(it));
        let mut last = self.0.lock().await;
        let epoch = listing.epoch();
        last.take_if(|it| epoch.is_none() || it.epoch != epoch);
        if last.as_ref().is_some_and(passes) {
            return Ok(());
        }
        let tools =
            list(launcher, client, List::Tools, Instant::now() + launcher.settings.client.start_timeout)
                .await;
        let tools = tools
            .map_err(|error| ClientError::Unreachable(format!("its tools could not be listed: {error}")))?;
        let named = |tool: Json| Some((Object::parse(&tool).ok()?.read("name")?, tool));
        // Backwards, so that of two with one name the first stays, as it does for the endpoint.
        let tools = tools.into_iter().rev().filter_map(named).collect();
        if passes(last.insert(Listed { epoch, tools })) {
            return Ok(());
        }
        let why = format!("an instance's tool {tool:?} has changed since it was pinned");
        Err(ClientError::Unreachable(launcher.diagnostics.failure(&why)))
    }
}
