//! Following what an upstream offers.

use std::pin::pin;
use std::time::Duration;

use futures_util::stream::{self, StreamExt};
use mullion::provider::{BoxStream, Json, Offer};
use mullion_wire::List;
use mullion_wire::client::{Client, ClientError};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use crate::launcher::Launcher;
use crate::settings::Settings;

/// Changes come in bursts.
const DEBOUNCE: Duration = Duration::from_millis(50);
/// Not every server announces its changes.
pub(crate) const RELIST_INTERVAL: Duration = Duration::from_secs(5 * 60);
const RELIST_AFTER_FAILURE: Duration = Duration::from_secs(5);
/// How long the tools are held back for the other lists.
const OTHER_LISTS_WAIT: Duration = Duration::from_secs(1);

/// The latest offer or, until there has been one, the latest failure.
#[derive(Default)]
pub(crate) struct Offers {
    latest: watch::Sender<Option<Result<Offer, String>>>,
    /// The tools to offer in place of a failure.
    pub fallback_tools: Mutex<Option<Vec<Json>>>,
}

impl Offers {
    pub fn stream(&self) -> BoxStream<'static, Result<Offer, String>> {
        let mut latest = self.latest.subscribe();
        latest.mark_changed();
        let items = stream::unfold(latest, async |mut latest| {
            latest.changed().await.ok()?;
            let item = latest.borrow_and_update().clone();
            Some((stream::iter(item), latest))
        });
        items.flatten().boxed()
    }

    pub fn fail(&self, reason: &str) {
        if let Some(tools) = self.fallback_tools.lock().take() {
            let mut offer = Offer::default();
            offer.tools = tools;
            return self.publish(&offer);
        }
        self.latest.send_if_modified(|latest| {
            let is_new =
                latest.as_ref().is_none_or(|latest| latest.as_ref().is_err_and(|last| last != reason));
            if is_new {
                *latest = Some(Err(reason.to_owned()));
            }
            is_new
        });
    }

    fn publish(&self, offer: &Offer) {
        if !self
            .latest
            .borrow()
            .as_ref()
            .is_some_and(|latest| latest.as_ref().is_ok_and(|last| same(last, offer)))
        {
            self.latest.send_replace(Some(Ok(offer.clone())));
        }
    }

    /// Lists by `deadline`, and then on each change. Returns only if the first list fails, with the reason.
    pub async fn follow(&self, launcher: &Launcher, client: &Client, deadline: Instant) -> String {
        let failed = |error| format!("its tools could not be listed: {error}");
        if let Err(error) = self.list(launcher, client, deadline).await {
            return failed(error);
        }
        let (mut interval, mut pause) = (RELIST_INTERVAL, Duration::ZERO);
        loop {
            let _ = timeout(interval, client.lists_changed()).await;
            // A server that announces a change on every list must not be listed without end.
            sleep(DEBOUNCE + pause).await;
            let _ = timeout(Duration::ZERO, client.lists_changed()).await;
            let (began, watcher) = (Instant::now(), self.latest.subscribe());
            let listed = self.list(launcher, client, began + launcher.settings.client.start_timeout).await;
            let has_changed = watcher.has_changed().unwrap_or(false);
            pause =
                if has_changed { began.elapsed() } else { pause * 2 + DEBOUNCE }.min(Duration::from_secs(1));
            interval = match listed {
                Ok(()) => RELIST_INTERVAL,
                Err(error) => {
                    launcher.diagnostics.failure(&failed(error));
                    RELIST_AFTER_FAILURE
                }
            };
        }
    }

    async fn list(&self, launcher: &Launcher, client: &Client, deadline: Instant) -> Result<(), ClientError> {
        let mut offer = self.latest.borrow().clone().and_then(Result::ok).unwrap_or_default();
        offer.tools = client.list(List::Tools, deadline).await?;
        self.fallback_tools.lock().take();
        offer.tools.retain(|tool| is_offered(tool, &launcher.settings));
        let description = client.description();
        offer.instructions.clone_from(&description.instructions);
        offer.unlisted_resources = description.resources;
        offer.tasks = description.tasks;

        let deadline = Instant::now() + launcher.settings.client.start_timeout;
        let other = async |list: List| {
            let report = |error| launcher.diagnostics.failure(&format!("{} failed: {error}", list.method()));
            client.list(list, deadline).await.map_err(report).ok()
        };
        // What one owner's credentials list, such as its files, is not for every caller to see.
        let resources =
            async { if launcher.owner_credentials.is_some() { None } else { other(List::Resources).await } };
        let mut others =
            pin!(async { tokio::join!(other(List::Prompts), resources, other(List::Templates)) });
        let (prompts, resources, templates) = match timeout(OTHER_LISTS_WAIT, &mut others).await {
            Ok(others) => others,
            Err(_) => {
                self.publish(&offer);
                others.await
            }
        };
        // A list that fails stays as it was.
        offer.prompts = prompts.unwrap_or(offer.prompts);
        offer.resources = resources.unwrap_or(offer.resources);
        offer.templates = templates.unwrap_or(offer.templates);
        self.publish(&offer);
        Ok(())
    }
}

fn is_offered(tool: &Json, settings: &Settings) -> bool {
    #[derive(Deserialize)]
    struct Named {
        name: String,
    }
    match serde_json::from_str::<Named>(tool.get()) {
        Ok(tool) => settings.offers_tool(&tool.name),
        // Left for the endpoint to report, unless only named tools are wanted.
        Err(_) => settings.allowed_tools.is_none(),
    }
}

fn same(one: &Offer, other: &Offer) -> bool {
    let same_list = |one: &[Json], other: &[Json]| {
        one.iter().map(|json| json.get()).eq(other.iter().map(|json| json.get()))
    };
    same_list(&one.tools, &other.tools)
        && same_list(&one.prompts, &other.prompts)
        && same_list(&one.resources, &other.resources)
        && same_list(&one.templates, &other.templates)
        && (&one.instructions, one.unlisted_resources, one.tasks)
            == (&other.instructions, other.unlisted_resources, other.tasks)
}
