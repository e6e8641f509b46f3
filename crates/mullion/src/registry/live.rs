//! A registry as a provider.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use mullion_wire::{Implementation, Method, Peer, Reply, Request, RpcError};
use tokio::sync::{broadcast, watch};

use super::Registry;
use super::tasks::Tasks;
use crate::provider::{BoxFuture, BoxStream, IntoProvider, Offer, Permit, Provider};

/// A registry that can change while it is served. Clones share it.
#[derive(Clone)]
pub struct LiveRegistry(Arc<Shared>);

struct Shared {
    registry: watch::Sender<Arc<Registry>>,
    updates: broadcast::Sender<Arc<str>>,
    tasks: Tasks,
}

impl LiveRegistry {
    /// Starts with `registry`.
    pub fn new(registry: Registry) -> Self {
        Self(Arc::new(Shared {
            registry: watch::Sender::new(Arc::new(registry)),
            updates: broadcast::Sender::new(64),
            tasks: Tasks::default(),
        }))
    }

    /// Serves `registry` from now on, and tells the clients whose lists change.
    pub fn replace(&self, registry: Registry) {
        self.0.registry.send_replace(Arc::new(registry));
    }

    /// Tells the clients that subscribed to the resource `uri` that it has changed.
    pub fn resource_updated(&self, uri: &str) {
        // It fails only when nobody is listening.
        let _ = self.0.updates.send(uri.into());
    }
}

impl IntoProvider for LiveRegistry {
    fn into_provider(self) -> Arc<dyn Provider> {
        self.0
    }
}

impl IntoProvider for Registry {
    fn into_provider(self) -> Arc<dyn Provider> {
        LiveRegistry::new(self).into_provider()
    }
}

impl Provider for Shared {
    fn start(&self) -> BoxStream<'static, Result<Offer, String>> {
        let mut offers = self.registry.subscribe();
        offers.mark_changed();
        let next = |mut offers: watch::Receiver<Arc<Registry>>| async move {
            offers.changed().await.ok()?;
            let registry = offers.borrow_and_update().clone();
            Some((registry.offer().map_err(|error| error.to_string()), offers))
        };
        stream::unfold(offers, next).boxed()
    }

    fn serve(&self, permit: Permit, request: Request, peer: Peer) -> BoxFuture<'_, Result<Reply, RpcError>> {
        mullion_wire::boxed_in_place(|| async move {
            match &request.method {
                Method::Task { id, operation } => self.tasks.operate(id, *operation, request.resume),
                _ => {
                    let registry = self.registry.borrow().clone();
                    registry.serve(permit, request, peer, &self.tasks).await
                }
            }
        })
    }

    fn watch(&self, _permit: Permit, uri: String) -> BoxFuture<'_, BoxStream<'static, String>> {
        let next = |(mut updates, uri): (broadcast::Receiver<Arc<str>>, String)| async move {
            loop {
                match updates.recv().await {
                    Ok(updated) if *updated != *uri => {}
                    Err(broadcast::error::RecvError::Closed) => return None,
                    // An update that was missed may have been this one.
                    Ok(_) | Err(broadcast::error::RecvError::Lagged(_)) => {
                        return Some((uri.clone(), (updates, uri)));
                    }
                }
            }
        };
        Box::pin(std::future::ready(stream::unfold((self.updates.subscribe(), uri), next).boxed()))
    }

    fn implementation(&self) -> Option<Implementation> {
        self.registry.borrow().implementation.clone().or_else(|| {
            let name = std::env::current_exe().ok()?.file_stem()?.to_string_lossy().into_owned();
            Some(Implementation { name, version: "0.0.0".to_owned() })
        })
    }

    fn stop(&self) -> BoxFuture<'_, ()> {
        self.tasks.cancel_all();
        Box::pin(std::future::ready(()))
    }
}
