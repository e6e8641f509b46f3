//! Keeps the server subscribed to what is being watched.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use serde::Serialize;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout};

use super::backoff::Backoff;
use super::connection::pending::Event;
use super::connection::state::Connection;
use super::connection::watchers::Watchers;
use super::description::ServerDescription;
use super::error::ClientError;
use super::options::Diagnostic;
use super::request::builder::RequestBuilder;
use super::request::exchange::Exchange;
use crate::{List, RpcError};

const SUBSCRIBE_TIMEOUT: Duration = Duration::from_secs(5);
const UNREAD_UPDATES: usize = 64;

struct Watch {
    connection: Arc<Connection>,
    uri: String,
    id: u64,
    updates: mpsc::Receiver<String>,
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut by_uri = self.connection.watchers.by_uri.lock();
        let Some(watchers) = by_uri.get_mut(&self.uri) else { return };
        watchers.remove(&self.id);
        if watchers.is_empty() {
            by_uri.remove(&self.uri);
            self.connection.watchers.wanted.send_modify(|count| *count += 1);
        }
    }
}

pub(crate) async fn watch(connection: &Arc<Connection>, uri: String) -> BoxStream<'static, String> {
    let Watchers { by_uri, wanted, applied } = &connection.watchers;
    let (sender, updates) = mpsc::channel(UNREAD_UPDATES);
    let watch = Watch { connection: connection.clone(), uri: uri.clone(), id: connection.next_id(), updates };
    let needed = {
        let mut by_uri = by_uri.lock();
        if !by_uri.contains_key(&uri) {
            wanted.send_modify(|count| *count += 1);
        }
        by_uri.entry(uri).or_default().insert(watch.id, sender);
        *wanted.borrow()
    };
    let subscribed = async { applied.subscribe().wait_for(|count| *count >= needed).await.is_ok() };
    let _ = timeout(SUBSCRIBE_TIMEOUT, connection.ended.run_until_cancelled(subscribed)).await;
    let updates = stream::unfold(watch, async |mut watch| Some((watch.updates.recv().await?, watch)));
    updates.take_until(connection.ended.clone().cancelled_owned()).boxed()
}

/// For a handshake-era server: one subscription for each URI, made again in each session.
pub(crate) async fn subscribe(connection: Arc<Connection>) {
    let (mut wanted, mut sessions) =
        (connection.watchers.wanted.subscribe(), connection.sessions.subscribe());
    let mut held = BTreeSet::new();
    loop {
        let count = *wanted.borrow_and_update();
        let uris = connection.watchers.uris();
        let added = uris.difference(&held).map(|uri| ("resources/subscribe", uri));
        let removed = held.difference(&uris).map(|uri| ("resources/unsubscribe", uri));
        for (method, uri) in added.chain(removed).collect::<Vec<_>>() {
            if let Err(error) = RequestBuilder::new(&connection, method)
                .param("uri", uri)
                .start()
                .result_within(SUBSCRIBE_TIMEOUT)
                .await
            {
                connection.report(Diagnostic::Fault, &format!("{method} failed: {error}"));
            }
        }
        held = uris;
        connection.watchers.applied.send_replace(count);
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
pub(crate) async fn listen(
    connection: Arc<Connection>,
    lists: Option<ServerDescription>,
    listening: oneshot::Sender<()>,
) {
    let follows = |list| lists.as_ref().is_some_and(|description| description.declares(list));
    let mut listening = Some(listening);
    let mut wanted = connection.watchers.wanted.subscribe();
    let mut backoff = Backoff::new();
    let mut stream: Option<Exchange> = None;
    let mut had_gap = lists.is_some();
    loop {
        let count = *wanted.borrow_and_update();
        let filter = Filter {
            tools_list_changed: follows(List::Tools),
            prompts_list_changed: follows(List::Prompts),
            resources_list_changed: follows(List::Resources),
            resource_subscriptions: connection.watchers.uris(),
        };
        let opened_at = Instant::now();
        // The old stream stays until the new one is there, so that nothing falls between them.
        let opened =
            if filter == Filter::default() { Ok(None) } else { open(&connection, &filter).await.map(Some) };
        let is_refused = opened.as_ref().is_err_and(|error| error.has_code(RpcError::METHOD_NOT_FOUND));
        let has_failed = opened.is_err() && !is_refused;
        if let Ok(opened) = opened {
            stream = opened;
            if std::mem::take(&mut had_gap) {
                connection.assume_changes();
            }
        }
        connection.watchers.applied.send_replace(count);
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
        backoff.wait(opened_at.elapsed()).await;
    }
}

async fn open(connection: &Arc<Connection>, filter: &Filter) -> Result<Exchange, ClientError> {
    let mut stream =
        RequestBuilder::new(connection, "subscriptions/listen").param("notifications", filter).start();
    stream.suspend();
    match timeout(SUBSCRIBE_TIMEOUT, stream.next()).await {
        Ok(Event::Done(outcome)) => {
            Err(outcome.err().unwrap_or_else(|| ClientError::Interrupted("it ended the stream".to_owned())))
        }
        // With no acknowledgement it may still deliver.
        _ => Ok(stream),
    }
}
