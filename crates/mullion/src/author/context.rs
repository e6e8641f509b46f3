//! What a handler knows of its call.

use std::sync::Arc;

use mullion_wire::{Json, LogLevel, Notice, Object, Peer, to_json};
use serde::Serialize;
use serde_json::value::RawValue;
use tokio_util::sync::CancellationToken;

use super::ask::InputState;
use super::states::States;
use crate::Caller;
use crate::provider::Permit;

/// A handler's view of its call: the caller, its data, and the way back to the client. Cheap to clone.
#[derive(Clone)]
pub struct Context(pub(crate) Arc<CallState>);

pub(crate) struct CallState {
    pub permit: Permit,
    pub peer: Peer,
    pub name: String,
    pub arguments: Json,
    /// Set where a router has common fields, so that neither type meets the other's fields.
    pub split: Option<SplitArguments>,
    pub meta: Object,
    pub states: Arc<States>,
    pub input: InputState,
    pub cancellation: CancellationToken,
}

pub(crate) struct SplitArguments {
    pub own: Json,
    pub common: Json,
}

impl Context {
    /// Who is calling, and in which tenant.
    pub fn caller(&self) -> &Caller {
        self.0.permit.caller()
    }

    /// The action's dotted name, the prompt's name or the resource's URI.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The arguments, validated and without the discriminator.
    pub fn arguments(&self) -> &RawValue {
        &self.0.arguments
    }

    /// A member of the request's `_meta`.
    pub fn meta(&self, key: &str) -> Option<&RawValue> {
        self.0.meta.get(key)
    }

    /// The `T` or `Arc<T>` that was given to [`Registry::state`](crate::Registry::state).
    pub fn state<T: Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        self.0.states.get()
    }

    /// A tree that the app's manifest names: its own or an adopted one by name, another app's as `a/{app}/{tree}`.
    #[cfg(feature = "store")]
    pub fn tree(&self, name: &str) -> Result<crate::Tree, crate::TreeError> {
        self.0.permit.tree(name)
    }

    /// Reports progress, if the client asked for it. `done` must grow with each report.
    pub fn progress(&self, done: f64, total: Option<f64>, message: Option<&str>) {
        let members = [
            ("progress", Some(to_json(&done))),
            ("total", total.as_ref().map(to_json)),
            ("message", message.map(to_json)),
        ];
        let members = members.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
        self.0.peer.notify(Notice::Progress(members.collect()));
    }

    /// Sends the client a log message, if it wants those of this level.
    pub fn log(&self, level: LogLevel, data: impl Serialize) {
        self.0.peer.notify(Notice::Log(level, Object::from_iter([("data".to_owned(), to_json(&data))])));
    }

    /// Resolves when the client cancels the call. The handler then has five seconds before it is dropped.
    pub async fn cancelled(&self) {
        self.0.cancellation.cancelled().await;
    }

    /// Whether the client has cancelled the call.
    pub fn is_cancelled(&self) -> bool {
        self.0.cancellation.is_cancelled()
    }

    pub(crate) fn own_arguments(&self) -> &RawValue {
        self.0.split.as_ref().map_or(&self.0.arguments, |split| &split.own)
    }

    pub(crate) fn common_arguments(&self) -> &RawValue {
        self.0.split.as_ref().map_or(&self.0.arguments, |split| &split.common)
    }
}
