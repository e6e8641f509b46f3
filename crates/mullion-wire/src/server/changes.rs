//! Streams of changes: `subscriptions/listen`, and the one stream of a handshake-era session.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::{FutureExt, StreamExt, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot};
use tokio::task::unconstrained;

use super::dispatch::{Call, Visit};
use super::exchange::{Exchange, Response};
use super::session::Session;
use crate::message::Writer;
use crate::outlet::{Interim, Outlet};
use crate::{Change, Changes, Interest, Object, Revision, RpcError, Service, meta, to_json};

/// How many changes are taken over from a watch that is being replaced.
const HANDOVER_CHANGES: usize = 1024;

/// The `notifications` that a stateless client asks for.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Filter {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    tools_list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    prompts_list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    resources_list_changed: bool,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    resource_subscriptions: BTreeSet<String>,
}

impl Filter {
    /// What a session always hears of.
    const LISTS: Self = Self {
        tools_list_changed: true,
        prompts_list_changed: true,
        resources_list_changed: true,
        resource_subscriptions: BTreeSet::new(),
    };

    fn updates(resource_subscriptions: BTreeSet<String>) -> Self {
        Self { resource_subscriptions, ..Self::default() }
    }

    fn interest(&self) -> Interest {
        Interest {
            tools: self.tools_list_changed,
            prompts: self.prompts_list_changed,
            resources: self.resources_list_changed,
            uris: self.resource_subscriptions.iter().cloned().collect(),
        }
    }

    /// The notification for `change`, if it was asked for. An update may name a part of a subscribed resource.
    fn notification(&self, change: &Change, subscription: Option<&RawValue>) -> Option<Interim> {
        let (wanted, method) = match change {
            Change::Tools => (self.tools_list_changed, "notifications/tools/list_changed"),
            Change::Prompts => (self.prompts_list_changed, "notifications/prompts/list_changed"),
            Change::Resources => (self.resources_list_changed, "notifications/resources/list_changed"),
            Change::Updated(_) => {
                (!self.resource_subscriptions.is_empty(), "notifications/resources/updated")
            }
        };
        let writer = wanted.then(|| begin_notification(method, subscription))?;
        let writer = match change {
            Change::Updated(uri) => writer.member("uri", uri),
            _ => writer,
        };
        Some(Interim::Message(writer.finish()))
    }
}

fn begin_notification(method: &str, subscription: Option<&RawValue>) -> Writer {
    let writer = Writer::message().member("method", method).open("params");
    match subscription {
        Some(id) => writer.open("_meta").member(meta::SUBSCRIPTION_ID, id).close(),
        None => writer,
    }
}

impl<S: Service> Call<S> {
    pub(super) async fn listen(&self, filter: Filter) -> Result<Response, RpcError> {
        let _place = self.shared().streams.enter(self.visit.identity())?;
        let mut changes = self.visit.watch(&filter, self.peer.revision).await?;
        let acknowledgement = begin_notification("notifications/subscriptions/acknowledged", Some(&self.id));
        let mut next = Some(Interim::Message(acknowledgement.member("notifications", &filter).finish()));
        while let Some(outlet) = self.outlet() {
            if let Some(interim) = next.take()
                && outlet.send(interim).await.is_err()
            {
                break;
            }
            let change = tokio::select! {
                change = changes.next() => change,
                () = self.visit.lifetime.closing() => None,
            };
            let Some(change) = change else { break };
            next = filter.notification(&change, Some(&self.id));
        }
        let meta = to_json(&Object::from_iter([(meta::SUBSCRIPTION_ID.to_owned(), self.id.clone())]));
        Ok(self.end_with(self.begin(0).open("result"), [("_meta", &*meta)], "complete"))
    }
}

/// What a session subscribes to, and the way to its stream.
#[derive(Default)]
pub(super) struct Subscriptions {
    /// Locked for the whole of a change, so that the stream and the set agree.
    uris: tokio::sync::Mutex<BTreeSet<String>>,
    stream: Mutex<Option<mpsc::UnboundedSender<Refilter>>>,
}

/// Asks a stream to watch anew, which it does under its own credential.
struct Refilter {
    filter: Filter,
    done: oneshot::Sender<Result<(), RpcError>>,
}

impl Subscriptions {
    pub fn close_stream(&self) {
        self.stream.lock().take();
    }
}

impl<S: Service> Visit<S> {
    /// Opens the session's stream, which ends any earlier one.
    pub(super) fn session_stream(self, session: Arc<Session>) -> Exchange {
        let (outlet, interims) = Outlet::new(1, None);
        let work = async move {
            self.relay_changes(&session, &outlet).await.err().map(|error| Response::error(None, &error))
        };
        Exchange::new(work, Some(interims))
    }

    /// Fails only before the stream has opened.
    async fn relay_changes(&self, session: &Session, outlet: &Outlet) -> Result<(), RpcError> {
        let _place = self.shared().streams.enter(self.identity())?;
        let revision = session.terms.revision;
        let (sender, mut refilters) = mpsc::unbounded_channel();
        let uris = session.subscriptions.uris.lock().await;
        // Apart from the subscriptions' watch, which each new subscription replaces.
        let mut lists = self.watch(&Filter::LISTS, revision).await?;
        let mut filter = Filter::updates(uris.clone());
        let mut changes = self.watch_updates(&filter, revision).await?;
        *session.subscriptions.stream.lock() = Some(sender);
        drop(uris);

        let mut due = vec![Interim::Opened];
        while !session.has_ended() {
            for interim in std::mem::take(&mut due) {
                if outlet.send(interim).await.is_err() {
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
                refilter = refilters.recv() => {
                    let Some(Refilter { filter: wanted, done }) = refilter else { break };
                    // The new watch opens before the old one closes, so that no change falls between them.
                    let _ = done.send(self.watch_updates(&wanted, revision).await.map(|fresh| {
                        let mut old = std::mem::replace(&mut changes, fresh);
                        let left = std::iter::from_fn(|| unconstrained(old.next()).now_or_never().flatten());
                        filter = wanted;
                        due.extend(left.take(HANDOVER_CHANGES).filter_map(|change| filter.notification(&change, None)));
                    }));
                }
                () = self.lifetime.closing() => break,
            }
        }
        Ok(())
    }

    /// Adds `uri` to a session's subscriptions, or takes it out. It is in effect when this returns.
    pub(super) async fn subscribe(
        &self,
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
        drop(stream.map(|stream| stream.send(Refilter { filter: Filter::updates(changed.clone()), done })));
        match outcome.await {
            Ok(outcome) => outcome?,
            // With no stream open, the service still gets to refuse.
            Err(_) if wanted => {
                drop(self.watch(&Filter::updates(changed.clone()), session.terms.revision).await?)
            }
            Err(_) => {}
        }
        self.shared().sessions.reweigh(session, byte_length(&changed));
        *uris = changed;
        Ok(())
    }

    async fn watch_updates(&self, filter: &Filter, revision: Revision) -> Result<Changes, RpcError> {
        if filter.resource_subscriptions.is_empty() {
            return Ok(stream::pending().boxed());
        }
        self.watch(filter, revision).await
    }

    async fn watch(&self, filter: &Filter, revision: Revision) -> Result<Changes, RpcError> {
        let most = self.shared().limits.subscription_bytes;
        if byte_length(&filter.resource_subscriptions) > most {
            return Err(RpcError::invalid_params(format!(
                "Too many subscriptions: their URIs may total {most} bytes"
            )));
        }
        // Boxed, so that an idle stream does not carry the service's future.
        Box::pin(self.shared().service.watch(&self.caller, filter.interest(), revision)).await
    }
}

fn byte_length(uris: &BTreeSet<String>) -> usize {
    uris.iter().map(String::len).sum()
}
