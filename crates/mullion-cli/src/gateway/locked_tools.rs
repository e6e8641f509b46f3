//! Lists an app's tools from the lock file, so that policy can be judged with nothing running.

use std::sync::Arc;

use futures_util::{StreamExt, future, stream};
use mullion::Pin;
use mullion::access::Slug;
use mullion::provider::{BoxFuture, BoxStream, Offer, Peer, Permit, Provider, Reply, Request, RpcError};
use mullion::store::Location;

use super::{Prepared, Start};
use crate::config::{AppConfig, StoreAddress, UsedBy};

pub(super) struct LockedTools {
    offer: Offer,
    serves_every_tenant: bool,
}

impl LockedTools {
    /// `provider` is the app's own.
    pub fn in_place_of(pin: &Pin, app: &AppConfig, provider: &dyn Provider) -> Arc<dyn Provider> {
        let mut offer = Offer::default();
        offer.tools = pin.definitions().collect();
        match app.remote().and_then(|remote| remote.openapi.as_ref()) {
            Some(api) => offer = api.selection().offer(offer.tools),
            // Its prompts and resources are not known, so a deny of one must not count as matching nothing.
            None => offer.private_content = true,
        }
        Arc::new(Self { offer, serves_every_tenant: provider.serves_every_tenant() })
    }
}

impl Provider for LockedTools {
    fn start(&self) -> BoxStream<'static, Result<Offer, String>> {
        stream::iter([Ok(self.offer.clone())]).boxed()
    }

    fn serve(&self, _: Permit, _: Request, _: Peer) -> BoxFuture<'_, Result<Reply, RpcError>> {
        Box::pin(future::ready(Err(RpcError::internal("the app is not running"))))
    }

    fn serves_every_tenant(&self) -> bool {
        self.serves_every_tenant
    }
}

impl Prepared {
    /// Starts the apps that `is_wanted` picks, but for those whose tools the lock file has.
    pub fn start_unlocked(&self, is_wanted: impl Fn(&Slug) -> bool) -> Start {
        let config = &self.loaded.config;
        let built_in = self.reloader.settings_builder.built_in.apps.iter().map(|app| app.slug().clone());
        let all = config.apps().map(|(slug, _)| slug).chain(built_in);
        Start::FromLock(
            all.filter(|slug| is_wanted(slug) && config.lock.pins(slug.as_str()).is_empty()).collect(),
        )
    }

    /// Works on an empty store that is kept nowhere.
    pub fn without_store(mut self) -> Self {
        self.loaded.config.server.store = StoreAddress(Location::Memory);
        self.loaded.config.unresolved.retain(|it| it.used_by != UsedBy::Store);
        self
    }

    /// Works on the store of `other`, to show what this config would do in its place.
    pub fn in_place_of(mut self, other: &Self) -> Self {
        let (server, theirs) = (&mut self.loaded.config.server, &other.loaded.config.server);
        (server.store, server.data_dir) = (theirs.store.clone(), theirs.data_dir.clone());
        self.loaded.config.unresolved.retain(|it| it.used_by != UsedBy::Store);
        self.notes_store = false;
        // Its children are kept from the other's files too.
        for path in other.loaded.inputs.paths().chain([other.loaded.source.path.clone()]) {
            self.loaded.inputs.add(&path);
        }
        self
    }
}
