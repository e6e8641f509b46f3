//! An upstream, as the endpoint sees it.

use std::sync::Arc;

use futures_util::stream::{self, StreamExt};
use mullion::Caller;
use mullion::access::{Principal, Reach, Tenant};
use mullion::provider::{
    BoxFuture, BoxStream, ContentKind, Health, Method, Offer, Peer, Permit, Provider, Reply, Request,
    RpcError,
};
use mullion_wire::Object;
use mullion_wire::background;
use mullion_wire::client::{Client, ClientError};

use crate::diagnostics::Diagnostics;
use crate::instance::{Instance, Lease};
use crate::isolation::Isolation;
use crate::pool::{Pool, caller_key};
use crate::upstream::{Running, Upstream};

impl Upstream {
    fn started_pool(&self) -> Option<Arc<Pool>> {
        self.running.read().as_ref().map(|running| running.0.clone())
    }

    fn pool(&self) -> Arc<Pool> {
        self.started_pool().unwrap_or_else(|| {
            let fresh = || Arc::new(Running(Arc::new(Pool::new(self.settings.clone()))));
            self.running.write().get_or_insert_with(fresh).0.clone()
        })
    }

    fn pool_for(&self, permit: &Permit) -> Arc<Pool> {
        let pool = self.pool();
        pool.evict_predecessor(permit);
        pool
    }
}

/// The caller's instance, once a call that was made from a kept list is known to be still good.
async fn lease_confirmed(pool: &Arc<Pool>, permit: &Permit, method: &Method) -> Result<Lease, String> {
    let instance = pool.lease(permit).await?;
    let (Method::CallTool { name, .. }, true) = (method, pool.primary.is_unconfirmed()) else {
        return Ok(instance);
    };
    Box::pin(pool.primary.confirm(&instance, permit, name)).await?;
    // Meanwhile the listing may have passed to this caller, and taken its instance's place.
    if instance.stopping.is_cancelled() { pool.lease(permit).await } else { Ok(instance) }
}

async fn relay(
    instance: &Instance,
    request: &Request,
    peer: &Peer,
    owner: &str,
    permit: &Permit,
) -> Result<Reply, ClientError> {
    let pinned = (!instance.is_primary() && permit.is_pinned()).then_some(permit);
    let mut may_repeat = true;
    loop {
        instance.refresh_view().await;
        let client = match instance.current() {
            Some(client) => client,
            None => Box::pin(instance.connection()).await.map_err(|failure| {
                ClientError::Unreachable(
                    failure.for_caller(permit.caller(), instance.launcher.settings.isolation),
                )
            })?,
        };
        if instance.launcher.settings.data_dir.as_ref().is_some_and(|folder| !folder.exists()) {
            // It was purged, and the server may still hold the data in memory.
            Box::pin(client.close("its data folder was removed")).await;
        }
        if let (Some(permit), Method::CallTool { name, .. }) = (pinned, &request.method) {
            Box::pin(instance.pin_check.verify(&instance.launcher, &instance.listing, &client, permit, name))
                .await?;
        }
        let outcome = client.request(request, peer, owner).await;
        match &outcome {
            Ok(_) => {
                instance.note_success();
                if let Some(number) = client.instance() {
                    permit.note_instance(number);
                }
            }
            Err(ClientError::Rpc(error)) if is_protocol_error(error, &client) => {
                if error.code == RpcError::UNSUPPORTED_REVISION {
                    // The server was replaced by one that must be greeted anew.
                    Box::pin(client.close("it no longer speaks the agreed revision")).await;
                }
                return Err(ClientError::Unreachable(format!("it refused the call: {error}")));
            }
            Err(ClientError::Rpc(_)) => {}
            // It was never sent, and the next connection is on its way.
            Err(ClientError::Unreachable(_)) if client.is_closed() && std::mem::take(&mut may_repeat) => {
                continue;
            }
            Err(error) => {
                if !client.is_closed() {
                    instance.launcher.diagnostics.failure(&format!("a call failed: {error}"));
                }
                if matches!(
                    error,
                    ClientError::TimedOut(_) | ClientError::Unreachable(_) | ClientError::Status(500.., _)
                ) {
                    instance.probe_requested.notify_one();
                }
            }
        }
        return outcome;
    }
}

/// Such an error would mislead the caller about its own request. To an older server these codes are free for any use.
fn is_protocol_error(error: &RpcError, client: &Client) -> bool {
    let names_revisions = || {
        let data = error.data.as_deref().and_then(|data| Object::parse(data).ok());
        data.is_some_and(|data| data.get("supported").is_some())
    };
    matches!(error.code, RpcError::HEADER_MISMATCH | RpcError::UNSUPPORTED_REVISION)
        && (!client.description().revision.has_handshake() || names_revisions())
}

impl Provider for Upstream {
    fn start(&self) -> BoxStream<'static, Result<Offer, String>> {
        self.running.write().take_if(|running| running.0.is_ending());
        let pool = self.pool();
        let stopped = pool.stopping.clone().cancelled_owned();
        let offers = stream::once(async move {
            pool.start();
            pool.primary.offers.changes()
        });
        offers
            .flatten()
            .map(|offer| offer.map(Arc::unwrap_or_clone).map_err(|it| it.to_string()))
            .take_until(stopped)
            .boxed()
    }

    fn serve(&self, permit: Permit, request: Request, peer: Peer) -> BoxFuture<'_, Result<Reply, RpcError>> {
        Box::pin(async move {
            let (pool, caller) = (self.pool_for(&permit), permit.caller());
            let instance = match lease_confirmed(&pool, &permit, &request.method).await {
                Ok(instance) => instance,
                Err(why) => {
                    let error = ClientError::Unreachable(why);
                    return failure_reply(error, &request.method, &pool.launcher.diagnostics);
                }
            };
            let error = match relay(&instance, &request, &peer, &caller_key(caller), &permit).await {
                Ok(mut reply) => {
                    instance.launcher.masker().reply(&mut reply);
                    return Ok(reply);
                }
                Err(error) if error.may_have_run() => error,
                Err(error) => pool.advice(caller).await.map_or(error, ClientError::Unreachable),
            };
            failure_reply(error, &request.method, &instance.launcher.diagnostics)
        })
    }

    fn watch(&self, permit: Permit, uri: String) -> BoxFuture<'_, BoxStream<'static, String>> {
        Box::pin(async move {
            let pool = self.pool_for(&permit);
            let instance = match pool.lease(&permit).await {
                Ok(instance) => instance.for_subscription(),
                Err(reason) => {
                    // With stored credentials the reason is advice for one caller, and may hold its link.
                    if self.settings.keyring.is_none() {
                        pool.launcher.diagnostics.failure(&format!("a subscription failed: {reason}"));
                    }
                    return stream::empty().boxed();
                }
            };
            let updates = match instance.connection().await {
                Ok(client) => client.watch(uri.clone()).await,
                Err(_) => stream::empty().boxed(),
            };
            let diagnostics = instance.launcher.diagnostics.clone();
            let masked = move |uri: String| diagnostics.masker.for_callers().text(&uri).into_owned();
            updates.chain(after_restarts(instance, uri)).map(masked).boxed()
        })
    }

    fn content(&self, permit: Permit, kind: ContentKind) -> BoxFuture<'_, Option<Arc<Offer>>> {
        Box::pin(async move { self.pool_for(&permit).content(&permit, kind).await })
    }

    fn content_changes(&self, permit: Permit) -> BoxStream<'static, ContentKind> {
        self.pool_for(&permit).content_changes(permit.caller())
    }

    /// A process for each tenant is not enough: with the same settings they would all reach the same data.
    fn serves_every_tenant(&self) -> bool {
        let settings = &self.settings;
        settings.isolation == Isolation::Shared
            || settings.templates.iter().any(|(_, it)| it.has_placeholders())
            || settings.keyring.is_some()
            || settings.identity.is_some()
    }

    fn separation(&self) -> mullion::provider::Separation {
        self.settings.separation()
    }

    fn refresh(&self) {
        let primary = &self.pool().primary;
        primary.wake();
        // The pin that it fails was made for a client with every capability.
        if let Some(client) = primary.instance().current() {
            background::spawn(async move { client.reopen_with_all_capabilities().await });
        }
    }

    fn relist(&self) -> BoxFuture<'_, Result<Option<Offer>, String>> {
        Box::pin(async move { Ok(self.pool().primary.relist().await?.map(Arc::unwrap_or_clone)) })
    }

    /// An instance whose folder is gone is replaced at its next request.
    fn purge<'a>(
        &'a self,
        reach: &'a Reach,
        user: Option<&'a Principal>,
    ) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async move {
            let Some(folder) = self.settings.data_folder() else { return Ok(()) };
            let (reach, user) = (reach.clone(), user.cloned());
            let purged = background::blocking(move || folder.purge(&reach, user.as_ref())).await;
            purged.flatten().map_err(|error| error.to_string())
        })
    }

    fn release(&self, tenant: &Tenant) {
        if let Some(pool) = self.started_pool() {
            pool.release(tenant);
        }
    }

    fn is_down(&self, tenant: Option<&Tenant>) -> bool {
        self.started_pool().is_some_and(|pool| pool.is_down(tenant))
    }

    fn mask(&self, caller: &mullion::Caller, json: &mut mullion::provider::Json) {
        self.pool().masker_for(caller).json(json);
    }

    fn health(&self) -> Health {
        let Some(pool) = self.started_pool() else { return Health::default() };
        let mut health = pool.launcher.diagnostics.health();
        health.tenants = pool.tenants();
        health
    }

    fn continues(&self, caller: &Caller, request: &Request) -> bool {
        let client = self.started_pool().and_then(|pool| pool.instance_of(caller)?.current());
        client.is_some_and(|client| client.continues(request, &caller_key(caller)))
    }

    fn retire(&self) -> BoxFuture<'_, ()> {
        // Held, so that the calls go on even if the upstream is started afresh meanwhile.
        let running = self.running.read().clone();
        Box::pin(async move {
            if let Some(running) = running {
                running.0.retire().await;
            }
        })
    }

    fn stop(&self) -> BoxFuture<'_, ()> {
        let pool = self.pool();
        Box::pin(async move { pool.stop().await })
    }
}

/// A resource's updates on each later connection. Each begins with one, since it may have changed meanwhile.
fn after_restarts(instance: Lease, uri: String) -> BoxStream<'static, String> {
    let connections = stream::unfold((instance, uri), async |(instance, uri)| {
        let updates = instance.next_connection().await?.watch(uri.clone()).await;
        Some((stream::iter([uri.clone()]).chain(updates), (instance, uri)))
    });
    connections.flatten().boxed()
}

/// The server's own error passes on. Any other failure of a tool is put so that an agent can act on it.
fn failure_reply(error: ClientError, method: &Method, diagnostics: &Diagnostics) -> Result<Reply, RpcError> {
    if let ClientError::Rpc(mut error) = error {
        diagnostics.masker.for_callers().error(&mut error);
        return Err(error);
    }
    let text = diagnostics.explain(&error.to_string(), error.may_have_run());
    match method {
        Method::CallTool { .. } => Ok(Reply::tool_error(&text)),
        _ => Err(RpcError::internal(text)),
    }
}
