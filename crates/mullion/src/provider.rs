//! What implements an app: the [`Provider`] trait, for when a registry is not enough.

use std::sync::Arc;

pub use futures_util::future::BoxFuture;
pub use futures_util::stream::BoxStream;
pub use mullion_wire::{Json, Method, Peer, Reply, Request, RpcError};

pub use crate::endpoint::standing::Permit;
use crate::flow::Step;

/// Implements some or all of an app. Names are local: the endpoint adds and removes the slug.
pub trait Provider: Send + Sync + 'static {
    /// Starts the provider. The stream gives what it offers, first once it is known and then on each change.
    ///
    /// The app counts as starting until the first item. The last item stands when the stream ends.
    fn start(&self) -> BoxStream<'static, Result<Offer, String>>;

    /// Serves a request that was allowed and, for a tool, validated. Dropping the future cancels it.
    fn serve(&self, permit: Permit, request: Request, peer: Peer) -> BoxFuture<'_, Result<Reply, RpcError>>;

    /// Yields the URI of the resource, or of a part of it, each time it changes. Dropping the stream unsubscribes.
    fn watch(&self, _permit: Permit, _uri: String) -> BoxFuture<'_, BoxStream<'static, String>> {
        Box::pin(async { Box::pin(futures_util::stream::empty()) as BoxStream<'static, String> })
    }

    /// What an administrator should know of its condition.
    fn health(&self) -> Health {
        Health::default()
    }

    /// Releases what the provider holds. It is called when the app is removed or switched off for everyone, and at
    /// shutdown. If the app is switched on again, [`start`](Self::start) follows.
    fn stop(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

/// What can serve an app: a [`Provider`], a [`Registry`](crate::Registry) or a [`LiveRegistry`](crate::LiveRegistry).
pub trait IntoProvider {
    /// The provider. An endpoint that is given the same `Arc` again keeps it running.
    fn into_provider(self) -> Arc<dyn Provider>;
}

impl<P: Provider> IntoProvider for P {
    fn into_provider(self) -> Arc<dyn Provider> {
        Arc::new(self)
    }
}

impl IntoProvider for Arc<dyn Provider> {
    fn into_provider(self) -> Arc<dyn Provider> {
        self
    }
}

/// All that a provider implements. Each entry is a definition as an MCP server would list it.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Offer {
    /// Tool definitions.
    pub tools: Vec<Json>,
    /// Prompt definitions.
    pub prompts: Vec<Json>,
    /// Resource definitions.
    pub resources: Vec<Json>,
    /// Resource template definitions.
    pub templates: Vec<Json>,
    /// Guidance for the agent.
    pub instructions: Option<String>,
    /// Whether it may have resources that neither a definition nor a template names.
    pub unlisted_resources: bool,
    /// Whether it may answer a call with a task.
    pub tasks: bool,
    pub(crate) authored: Arc<Authored>,
}

/// A registry's actions, which have what a tool definition cannot say: namespaces, tags and workflows.
#[derive(Debug, Default)]
pub(crate) struct Authored {
    pub actions: Vec<(mullion_surface::Action, Option<Step>)>,
    pub namespaces: Vec<mullion_surface::Namespace>,
}

/// A provider's condition.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Health {
    /// The most recent failure, even if the provider has recovered.
    pub last_error: Option<String>,
    /// The last lines that its process wrote to standard error.
    pub stderr: Vec<String>,
}
