//! Streams of changes: `subscriptions/listen`, and the one stream of a handshake-era session.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::{FutureExt, StreamExt, stream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::unconstrained;

use super::context::{CallerContext, RequestContext};
use crate::protocol::meta;
use crate::protocol::notice::{Interim, Notifier};
use crate::server::exchange::{Exchange, Response};
use crate::server::service::Service;
use crate::server::session::state::Session;
use crate::server::session::subscriptions::{Filter, FilterUpdate, begin_notification};
use crate::{Capabilities, Change, Changes, Object, Revision, RpcError, to_json};

/// How many changes are taken over from a watch that is being replaced.
const HANDOVER_CHANGES: usize = 1024;
/// What a session's stream holds for a slow client. Changes then wait, and other notifications are dropped.
const QUEUED_MESSAGES: usize = 16;

pub(crate) async fn listen<S: Service>(
    context: &RequestContext<S>,
    filter: Filter,
) -> Result<Response, RpcError> {
    let streams = &context.state().streams;
    let _slot = streams.acquire(streams.key(context.client.identity()))?;
    let mut changes =
        watch(&context.client, &filter, context.peer.revision, context.peer.capabilities()).await?;
    let acknowledgement = begin_notification("notifications/subscriptions/acknowledged", Some(&context.id));
    let mut next = Some(Interim::Message(acknowledgement.member("notifications", &filter).finish()));
    while let Some(notifier) = context.notifier() {
        if let Some(interim) = next.take()
            && notifier.send(interim).await.is_err()
        {
            break;
        }
        let change = tokio::select! {
            change = changes.next() => change,
            () = context.client.scope.closing() => None,
        };
        let Some(change) = change else { break };
        next = filter.notification(&change, Some(&context.id));
    }
    let meta = to_json(&Object::from_iter([(meta::SUBSCRIPTION_ID.to_owned(), context.id.clone())]));
    Ok(context.results().end_with(context.results().begin(0).open("result"), [("_meta", &*meta)], "complete"))
}

/// Opens the session's stream, which ends any earlier one.
pub(crate) fn session_stream<S: Service>(client: CallerContext<S>, session: Arc<Session>) -> Exchange {
    let (notifier, interims) = Notifier::new(QUEUED_MESSAGES, None);
    let work = async move {
        relay_changes(&client, &session, &notifier).await.err().map(|error| Response::error(None, &error))
    };
    Exchange::new(|| work, Some(interims))
}

/// Fails only before the stream has opened.
async fn relay_changes<S: Service>(
    client: &CallerContext<S>,
    session: &Session,
    notifier: &Notifier,
) -> Result<(), RpcError> {
    let streams = &client.state().streams;
    let _slot = streams.acquire(streams.key(client.identity()))?;
    let revision = session.negotiated.revision;
    let (sender, mut updates) = mpsc::unbounded_channel();
    let uris = session.subscriptions.uris.lock().await;
    // The lists have a watch of their own, because each new subscription replaces the other.
    let mut lists = watch(client, &Filter::LISTS, revision, &session.negotiated.capabilities).await?;
    let mut filter = Filter::updates(uris.clone());
    let mut changes = watch_updates(client, &filter, revision).await?;
    *session.subscriptions.stream.lock() = Some(sender);
    session.notifier.attach(notifier.clone());
    drop(uris);

    let mut due = vec![Interim::Opened];
    while !session.has_ended() {
        for interim in std::mem::take(&mut due) {
            if notifier.send(interim).await.is_err() {
                return Ok(());
            }
        }
        tokio::select! {
            change = lists.next() => {
                let Some(change) = change else { break };
                due.extend(Filter::LISTS.notification(&change, None));
            }
            change = changes.next() => {
                let Some(change) = change else { break };
                due.extend(filter.notification(&change, None));
            }
            update = updates.recv() => {
                let Some(FilterUpdate { filter: wanted, done }) = update else { break };
                // The new watch opens before the old one closes, so that no change falls between them.
                let replaced = watch_updates(client, &wanted, revision).await.map(|fresh| {
                    let unread = ready_changes(std::mem::replace(&mut changes, fresh));
                    filter = wanted;
                    due.extend(unread.filter_map(|change| filter.notification(&change, None)));
                });
                let _ = done.send(replaced);
            }
            () = client.scope.closing() => break,
        }
    }
    Ok(())
}

/// Adds `uri` to a session's subscriptions, or takes it out. It is in effect when this returns.
pub(crate) async fn subscribe<S: Service>(
    client: &CallerContext<S>,
    session: &Session,
    uri: String,
    wanted: bool,
) -> Result<(), RpcError> {
    let mut uris = session.subscriptions.uris.lock().await;
    let mut changed = uris.clone();
    if !(if wanted { changed.insert(uri) } else { changed.remove(&uri) }) {
        return Ok(());
    }
    let (done, outcome) = oneshot::channel();
    let stream = session.subscriptions.stream.lock().clone();
    let update = FilterUpdate { filter: Filter::updates(changed.clone()), done };
    match stream {
        Some(stream) => drop(stream.send(update)),
        None => drop(update),
    }
    match outcome.await {
        Ok(outcome) => outcome?,
        // With no stream open, the service still gets to refuse.
        Err(_) if wanted => {
            drop(watch_updates(client, &Filter::updates(changed.clone()), session.negotiated.revision).await?)
        }
        Err(_) => {}
    }
    #[cfg(feature = "http")]
    client.state().sessions.update_weight(session, byte_length(&changed));
    *uris = changed;
    Ok(())
}

async fn watch_updates<S: Service>(
    client: &CallerContext<S>,
    filter: &Filter,
    revision: Revision,
) -> Result<Changes, RpcError> {
    if filter.resource_subscriptions.is_empty() {
        return Ok(stream::pending().boxed());
    }
    // Capabilities matter only to lists.
    watch(client, filter, revision, &Capabilities::default()).await
}

async fn watch<S: Service>(
    client: &CallerContext<S>,
    filter: &Filter,
    revision: Revision,
    capabilities: &Capabilities,
) -> Result<Changes, RpcError> {
    let limit = client.state().limits.subscription_bytes;
    if byte_length(&filter.resource_subscriptions) > limit {
        return Err(RpcError::invalid_params(format!(
            "Too many subscriptions: their URIs may total {limit} bytes"
        )));
    }
    // Boxed, so that an idle stream does not carry the service's future.
    Box::pin(client.state().service.watch(&client.caller, filter.interest(), revision, capabilities)).await
}

/// The changes that a watch has ready, and would lose when it is dropped.
fn ready_changes(mut watch: Changes) -> impl Iterator<Item = Change> {
    std::iter::from_fn(move || unconstrained(watch.next()).now_or_never().flatten()).take(HANDOVER_CHANGES)
}

fn byte_length(uris: &BTreeSet<String>) -> usize {
    uris.iter().map(String::len).sum()
}
