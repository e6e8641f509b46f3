//! Following what one instance lists.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use mullion::provider::{ContentKind, Json};
use mullion_wire::List;
use mullion_wire::client::{Client, ClientError};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout};

use crate::launcher::Launcher;
use crate::offers::Offers;

/// Changes come in bursts.
const DEBOUNCE: Duration = Duration::from_millis(50);
/// Not every server announces its changes.
const RELIST_INTERVAL: Duration = Duration::from_secs(5 * 60);
const RELIST_AFTER_FAILURE: Duration = Duration::from_secs(5);
/// How long the tools are held back for the other lists.
const TOOLS_WAIT: Duration = Duration::from_secs(1);
/// The same for the instructions of an instance that lists no tools.
const INSTRUCTIONS_WAIT: Duration = Duration::from_secs(5);

/// Which of its lists an instance is asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lists {
    All,
    /// It serves nobody, so nobody may see its content.
    Tools,
    /// Another's tools are served.
    Content,
}

/// The kinds of content that a server says it has.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Declared {
    prompts: bool,
    resources: bool,
    instructions: bool,
}

impl Declared {
    /// What is assumed of a server that has not said.
    pub const ALL: Self = Self { prompts: true, resources: true, instructions: true };

    pub fn has(self, kind: ContentKind) -> bool {
        match kind {
            ContentKind::Prompts => self.prompts,
            ContentKind::Resources => self.resources,
            _ => self.instructions,
        }
    }
}

pub(crate) struct Listing {
    pub lists: Lists,
    pub offers: Offers,
    declared: Mutex<Declared>,
    /// Goes up as each wait for a change begins and ends, so it is odd during one.
    waits: AtomicU64,
}

impl Listing {
    pub fn new(lists: Lists) -> Self {
        Self {
            lists,
            offers: Offers::default(),
            declared: Mutex::new(Declared::ALL),
            waits: AtomicU64::new(0),
        }
    }

    pub fn declared(&self) -> Declared {
        *self.declared.lock()
    }

    /// A number that stays the same for as long as the server is known not to have changed its lists.
    pub fn epoch(&self) -> Option<u64> {
        Some(self.waits.load(Ordering::Relaxed)).filter(|count| count % 2 == 1)
    }

    /// Lists by `deadline`, and then on each change. Returns only if the first list fails, with the reason.
    pub async fn follow(&self, launcher: &Launcher, client: &Client, deadline: Instant) -> String {
        // The last connection may have ended during a wait.
        self.waits.fetch_add(self.epoch().is_some().into(), Ordering::Relaxed);
        let server = client.description();
        let instructions = server.instructions.is_some();
        *self.declared.lock() =
            Declared { prompts: server.prompts, resources: server.resources, instructions };
        let failed = |error| format!("its tools could not be listed: {error}");
        if let Err(error) = self.relist(launcher, client, deadline).await {
            return failed(error);
        }
        let (mut interval, mut pause) = (RELIST_INTERVAL, Duration::ZERO);
        loop {
            self.waits.fetch_add(1, Ordering::Relaxed);
            let _ = timeout(interval, client.lists_changed()).await;
            self.waits.fetch_add(1, Ordering::Relaxed);
            // A server that announces a change on every list must not be listed without end.
            sleep(DEBOUNCE + pause).await;
            let _ = timeout(Duration::ZERO, client.lists_changed()).await;
            let began = Instant::now();
            let listed = self.relist(launcher, client, began + launcher.settings.client.start_timeout).await;
            let has_changed = matches!(listed, Ok(true));
            pause =
                if has_changed { began.elapsed() } else { pause * 2 + DEBOUNCE }.min(Duration::from_secs(1));
            interval = match listed {
                Ok(_) => RELIST_INTERVAL,
                Err(error) => {
                    launcher.diagnostics.failure(&failed(error));
                    RELIST_AFTER_FAILURE
                }
            };
        }
    }

    /// Gives whether anything has changed.
    pub async fn relist(
        &self,
        launcher: &Launcher,
        client: &Client,
        deadline: Instant,
    ) -> Result<bool, ClientError> {
        let mut offer = Arc::unwrap_or_clone(self.offers.latest().unwrap_or_default());
        let server = client.description();
        offer.tasks = server.tasks;
        if self.lists != Lists::Content {
            offer.tools = list(launcher, client, List::Tools, deadline).await?;
        }
        if self.lists == Lists::Tools {
            return Ok(self.offers.publish(offer.into()));
        }
        offer.instructions =
            server.instructions.as_ref().map(|text| launcher.masker().text(text).into_owned());
        offer.unlisted_resources = server.resources;

        let deadline = Instant::now() + launcher.settings.client.start_timeout;
        let other = async |which: List| {
            let report = |error| launcher.diagnostics.failure(&format!("{} failed: {error}", which.method()));
            list(launcher, client, which, deadline).await.map_err(report).ok()
        };
        let mut others = pin!(async {
            tokio::join!(other(List::Prompts), other(List::Resources), other(List::Templates))
        });
        let wait = if self.lists == Lists::All { TOOLS_WAIT } else { INSTRUCTIONS_WAIT };
        let mut has_changed = false;
        let (prompts, resources, templates) = match timeout(wait, &mut others).await {
            Ok(others) => others,
            Err(_) => {
                has_changed = self.offers.publish(offer.clone().into());
                others.await
            }
        };
        // A list that fails stays as it was.
        offer.prompts = prompts.unwrap_or(offer.prompts);
        offer.resources = resources.unwrap_or(offer.resources);
        offer.templates = templates.unwrap_or(offer.templates);
        Ok(self.offers.publish(offer.into()) || has_changed)
    }
}

/// One of the server's lists, masked.
pub(crate) async fn list(
    launcher: &Launcher,
    client: &Client,
    list: List,
    deadline: Instant,
) -> Result<Vec<Json>, ClientError> {
    let mut definitions = client.list(list, deadline).await?;
    let masker = launcher.masker();
    definitions.iter_mut().for_each(|definition| masker.json(definition));
    Ok(definitions)
}
