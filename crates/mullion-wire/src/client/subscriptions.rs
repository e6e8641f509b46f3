//! Keeping the server subscribed to what is being watched.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, timeout};

use super::draft::Draft;
use super::exchange::Exchange;
use super::link::{Link, Pause};
use super::table::Event;
use super::{ClientError, Description, Remark};
use crate::{List, RpcError};

const PATIENCE: Duration = Duration::from_secs(5);
const UNREAD_UPDATES: usize = 64;

#[derive(Default)]
pub(super) struct Watchers {
    by_uri: Mutex<HashMap<String, HashMap<u64, mpsc::Sender<String>>>>,
    /// Counts the changes to the set of URIs.
    wanted: watch::Sender<u64>,
    /// The count up to which the server has been told.
    applied: watch::Sender<u64>,
}

impl Watchers {
    /// Tells those who watch `updated`, or a resource that it is a part of.
    pub fn tell(&self, updated: &str) {
        let by_uri = self.by_uri.lock();
        let concerned = by_uri.iter().filter(|(uri, _)| {
            let rest = updated.strip_prefix(uri.as_str());
            rest.is_some_and(|rest| {
                rest.is_empty() || uri.ends_with('/') || rest.starts_with(['/', '#', '?'])
            })
        });
        for watcher in concerned.flat_map(|(_, watchers)| watchers.values()) {
            let _ = watcher.try_send(updated.to_owned());
        }
    }

    pub fn tell_all(&self) {
        for (uri, watchers) in self.by_uri.lock().iter() {
            watchers.values().for_each(|watcher| _ = watcher.try_send(uri.clone()));
        }
    }

    fn uris(&self) -> BTreeSet<String> {
        self.by_uri.lock().keys().cloned().collect()
    }
}

struct Watching {
    link: Arc<Link>,
    uri: String,
    id: u64,
    updates: mpsc::Receiver<String>,
}

impl Drop for Watching {
    fn drop(&mut self) {
        let mut by_uri = self.link.watchers.by_uri.lock();
        let Some(watchers) = by_uri.get_mut(&self.uri) else { return };
        watchers.remove(&self.id);
        if watchers.is_empty() {
            by_uri.remove(&self.uri);
            self.link.watchers.wanted.send_modify(|count| *count += 1);
        }
    }
}

pub(super) async fn watch(link: &Arc<Link>, uri: String) -> BoxStream<'static, String> {
    let Watchers { by_uri, wanted, applied } = &link.watchers;
    let (sender, updates) = mpsc::channel(UNREAD_UPDATES);
    let watching = Watching { link: link.clone(), uri: uri.clone(), id: link.next_id(), updates };
    let needed = {
        let mut by_uri = by_uri.lock();
        if !by_uri.contains_key(&uri) {
            wanted.send_modify(|count| *count += 1);
        }
        by_uri.entry(uri).or_default().insert(watching.id, sender);
        *wanted.borrow()
    };
    let subscribed = async { applied.subscribe().wait_for(|count| *count >= needed).await.is_ok() };
    let _ = timeout(PATIENCE, link.ended.run_until_cancelled(subscribed)).await;
    let updates =
        stream::unfold(watching, async |mut watching| Some((watching.updates.recv().await?, watching)));
    updates.take_until(link.ended.clone().cancelled_owned()).boxed()
}

/// For a handshake-era server: one subscription for each URI, made again in each session.
pub(super) async fn subscribe(link: Arc<Link>) {
    let (mut wanted, mut sessions) = (link.watchers.wanted.subscribe(), link.sessions.subscribe());
    let mut held = BTreeSet::new();
    loop {
        let count = *wanted.borrow_and_update();
        let uris = link.watchers.uris();
        let added = uris.difference(&held).map(|uri| ("resources/subscribe", uri));
        let removed = held.difference(&uris).map(|uri| ("resources/unsubscribe", uri));
        for (method, uri) in added.chain(removed).collect::<Vec<_>>() {
            if let Err(error) =
                Draft::new(&link, method).param("uri", uri).start().result_within(PATIENCE).await
            {
                link.remark(Remark::Fault, &format!("{method} failed: {error}"));
            }
        }
        held = uris;
        link.watchers.applied.send_replace(count);
        tokio::select! {
            _ = wanted.changed() => {}
            _ = sessions.changed() => held.clear(),
        }
    }
}

#[derive(Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Filter {
    tools_list_changed: bool,
    prompts_list_changed: bool,
    resources_list_changed: bool,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    resource_subscriptions: BTreeSet<String>,
}

/// For a stateless server: one stream for the `lists` and every URI, replaced when they change or it breaks.
pub(super) async fn listen(link: Arc<Link>, lists: Option<Description>, listening: oneshot::Sender<()>) {
    let follows = |list| lists.as_ref().is_some_and(|description| description.declares(list));
    let mut listening = Some(listening);
    let mut wanted = link.watchers.wanted.subscribe();
    let mut pause = Pause::new();
    let mut stream: Option<Exchange> = None;
    let mut had_gap = lists.is_some();
    loop {
        let count = *wanted.borrow_and_update();
        let filter = Filter {
            tools_list_changed: follows(List::Tools),
            prompts_list_changed: follows(List::Prompts),
            resources_list_changed: follows(List::Resources),
            resource_subscriptions: link.watchers.uris(),
        };
        let opened_at = Instant::now();
        // The old stream stays until the new one is there, so that nothing falls between them.
        let opened =
            if filter == Filter::default() { Ok(None) } else { open(&link, &filter).await.map(Some) };
        let is_refused = opened.as_ref().is_err_and(|error| error.has_code(RpcError::METHOD_NOT_FOUND));
        let has_failed = opened.is_err() && !is_refused;
        if let Ok(opened) = opened {
            stream = opened;
            if std::mem::take(&mut had_gap) {
                link.assume_changes();
            }
        }
        link.watchers.applied.send_replace(count);
        drop(listening.take());
        if !has_failed {
            let broken = async {
                match &mut stream {
                    Some(stream) => drop(stream.result().await),
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                _ = wanted.changed() => continue,
                () = broken => stream = None,
            }
        }
        had_gap = true;
        pause.after(opened_at.elapsed()).await;
    }
}

async fn open(link: &Arc<Link>, filter: &Filter) -> Result<Exchange, ClientError> {
    let mut stream = Draft::new(link, "subscriptions/listen").param("notifications", filter).start();
    stream.park();
    match timeout(PATIENCE, stream.next()).await {
        Ok(Event::Done(outcome)) => {
            Err(outcome.err().unwrap_or_else(|| ClientError::Interrupted("it ended the stream".to_owned())))
        }
        // With no acknowledgement it may still deliver.
        _ => Ok(stream),
    }
}
