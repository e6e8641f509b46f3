//! What implements an app: the [`Provider`] trait, for when a registry is not enough.

mod offer;
mod permit;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use futures_util::future::BoxFuture;
pub use futures_util::stream::BoxStream;
use mullion_access::{Principal, Reach, Tenant};
pub use mullion_wire::{Json, Method, Object, Peer, Reply, Request, RpcError, to_object};

pub(crate) use self::offer::AuthoredActions;
pub use self::offer::{ContentKind, Offer, ToolSelection};
pub(crate) use self::permit::Authorization;
pub use self::permit::Permit;
use serde_json::value::RawValue;

use crate::caller::Caller;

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

    /// What the caller's own instance lists, for a provider whose offer has [`private_content`](Offer::private_content).
    ///
    /// Only the part that `kind` names is read. It is asked on each request, so return the same `Arc` until it changes.
    fn content(&self, _permit: Permit, _kind: ContentKind) -> BoxFuture<'_, Option<Arc<Offer>>> {
        Box::pin(async { None })
    }

    /// Yields each time that the caller's own [`content`](Self::content) has changed. It should start nothing.
    fn content_changes(&self, _permit: Permit) -> BoxStream<'static, ContentKind> {
        Box::pin(futures_util::stream::empty())
    }

    /// Whether several tenants may use it when its app [names none](crate::App::tenants): it keeps their data
    /// apart, or is meant to be shared. If not, it serves the tenant `default` alone.
    fn serves_every_tenant(&self) -> bool {
        true
    }

    /// Called when its offer fails its app. One that offers a list from an earlier run should now list afresh.
    fn refresh(&self) {}

    /// Asks its source what it offers now, because an administrator wants to know. It has been started.
    ///
    /// What it gives counts as its latest offer. `None` says that its stream never lags behind.
    fn relist(&self) -> BoxFuture<'_, Result<Option<Offer>, String>> {
        Box::pin(async { Ok(None) })
    }

    /// Deletes the data that it keeps outside the store, for everyone within `reach` or for one `user` there.
    /// It need not have been started.
    fn purge<'a>(
        &'a self,
        _reach: &'a Reach,
        _user: Option<&'a Principal>,
    ) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }

    /// Ends what it runs for `tenant` alone, for which its app has been uninstalled.
    fn release(&self, _tenant: &Tenant) {}

    /// Whether the calls of `tenant`, or with `None` those of the app as a whole, cannot run just now.
    /// It must answer at once, from what is already known.
    fn is_down(&self, _tenant: Option<&Tenant>) -> bool {
        false
    }

    /// Masks in `json` the credentials that it would mask in a result for `caller`. Arguments pass through this on
    /// their way to the audit log, also those of a call that is refused. It should start nothing.
    fn mask(&self, _caller: &Caller, _json: &mut Json) {}

    /// The name and version that clients are told if it is served alone.
    #[doc(hidden)]
    fn implementation(&self) -> Option<mullion_wire::Implementation> {
        None
    }

    /// What an administrator should know of its condition.
    fn health(&self) -> Health {
        Health::default()
    }

    /// Whether `request` is a later round of a call that waits in this provider, or is about one of its tasks.
    /// A provider that has been replaced is still sent those.
    fn continues(&self, _caller: &Caller, _request: &Request) -> bool {
        false
    }

    /// Whether its settings leave out the tool with this definition. That also holds for the provider that serves until it is ready.
    fn leaves_out(&self, _definition: &RawValue) -> bool {
        false
    }

    /// How far it keeps callers apart. One that is replaced by a stricter one does not serve until that is ready.
    fn separation(&self) -> Separation {
        Separation::default()
    }

    /// Lets its calls in flight end, and then [stops](Self::stop). It is called once new settings have removed it, or
    /// once the provider that replaces it has made an offer.
    fn retire(&self) -> BoxFuture<'_, ()> {
        self.stop()
    }

    /// Releases what the provider holds. It is called when the app is switched off for everyone or restarted,
    /// and at shutdown. If the app is to run again, [`start`](Self::start) follows.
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

/// How far a provider keeps its callers from each other, and its processes from the system.
#[derive(Debug, Clone, Default)]
pub struct Separation {
    /// Higher if fewer callers share an instance. With 0, all do.
    pub isolation: u8,
    /// What its sandbox allows, in words.
    pub sandbox: Option<String>,
}

impl Separation {
    /// Two sandboxes cannot be ordered, so any other counts as stricter.
    pub(crate) fn may_be_stricter_than(&self, earlier: &Self) -> bool {
        self.isolation > earlier.isolation || (self.sandbox.is_some() && self.sandbox != earlier.sandbox)
    }
}

/// A provider's condition.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Health {
    /// The most recent failure, even if the provider has recovered.
    pub last_error: Option<String>,
    /// The last lines that its process wrote to standard error.
    pub stderr: Vec<String>,
    /// How often it has been started again after a failure.
    pub restarts: u64,
    /// The tenants for which it runs something of their own, and which may so differ in whether it [is down](Provider::is_down).
    pub tenants: BTreeSet<Tenant>,
}
