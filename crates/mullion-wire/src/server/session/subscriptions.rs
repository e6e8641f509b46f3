//! The changes that a client has asked to hear of.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot};

use crate::protocol::meta;
use crate::protocol::notice::Interim;
use crate::rpc::writer::MessageWriter;
use crate::{Change, Interest, RpcError};

/// The `notifications` that a stateless client asks for.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Filter {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    tools_list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    prompts_list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    resources_list_changed: bool,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub resource_subscriptions: BTreeSet<String>,
}

impl Filter {
    /// What a session always hears of.
    pub const LISTS: Self = Self {
        tools_list_changed: true,
        prompts_list_changed: true,
        resources_list_changed: true,
        resource_subscriptions: BTreeSet::new(),
    };

    pub fn updates(resource_subscriptions: BTreeSet<String>) -> Self {
        Self { resource_subscriptions, ..Self::default() }
    }

    pub fn interest(&self) -> Interest {
        Interest {
            tools: self.tools_list_changed,
            prompts: self.prompts_list_changed,
            resources: self.resources_list_changed,
            uris: self.resource_subscriptions.iter().cloned().collect(),
        }
    }

    /// The notification for `change`, if it was asked for. An update may name a part of a subscribed resource.
    pub fn notification(&self, change: &Change, subscription: Option<&RawValue>) -> Option<Interim> {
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

pub(crate) fn begin_notification(method: &str, subscription: Option<&RawValue>) -> MessageWriter {
    let writer = MessageWriter::message().member("method", method).open("params");
    match subscription {
        Some(id) => writer.open("_meta").member(meta::SUBSCRIPTION_ID, id).close(),
        None => writer,
    }
}

/// What a session subscribes to, and the channel to its stream.
#[derive(Default)]
pub(crate) struct Subscriptions {
    /// Locked for the whole of a change, so that the stream and the set agree.
    pub uris: tokio::sync::Mutex<BTreeSet<String>>,
    pub stream: Mutex<Option<mpsc::UnboundedSender<FilterUpdate>>>,
}

/// Tells a stream to replace its filter. The stream watches under its own credential.
pub(crate) struct FilterUpdate {
    pub filter: Filter,
    pub done: oneshot::Sender<Result<(), RpcError>>,
}

impl Subscriptions {
    pub fn close_stream(&self) {
        self.stream.lock().take();
    }
}
