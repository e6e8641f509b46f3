//! Tells an upstream's pool which stored credentials each instance runs with.

use std::collections::BTreeMap;
use std::sync::Arc;

use mullion::access::Slug;
use mullion::provider::{BoxFuture, Json};
use mullion::{Caller, Pin};
use mullion_store::{State, Store};
use serde_json::value::RawValue;
use tokio::sync::Mutex;

use super::app::AttachedApp;
use super::lookup::credentials_of;
use super::per::Per;
use super::{advice, listing};
use crate::isolation::Isolation;
use crate::owner_credentials::{CredentialLookup, CredentialResolver, OwnerCredentials};

/// The pins of the host's settings, which beat the store's.
pub(super) type HostPins = Arc<parking_lot::Mutex<BTreeMap<Slug, Arc<Pin>>>>;

pub(super) struct StoreResolver {
    pub app: Arc<AttachedApp>,
    pub store: Store,
    /// The vault's copy of the store's state, which has the pins.
    pub state: Arc<Mutex<State>>,
    pub pins: HostPins,
}

impl CredentialResolver for StoreResolver {
    fn isolation(&self) -> Isolation {
        if self.app.needs.narrowest_owner() == Per::User { Isolation::Caller } else { Isolation::Tenant }
    }

    fn for_caller<'a>(&'a self, caller: &'a Caller) -> BoxFuture<'a, Result<CredentialLookup, String>> {
        Box::pin(async {
            Ok(match credentials_of(&self.app, caller).await.map_err(|error| error.to_string())? {
                Ok(credentials) => CredentialLookup::Found(credentials),
                Err(missing) => CredentialLookup::Missing(advice::for_caller(&self.app, &missing, caller)),
            })
        })
    }

    fn for_listing(&self) -> BoxFuture<'_, Result<CredentialLookup, String>> {
        Box::pin(async {
            Ok(match listing::account(&self.app).await.map_err(|error| error.to_string())? {
                Some((owner, credentials)) => {
                    CredentialLookup::Found(OwnerCredentials { listing_as: Some(owner), ..credentials })
                }
                None => CredentialLookup::Missing(advice::for_listing(&self.app)),
            })
        })
    }

    fn note_http_api(&self) {
        self.app.is_http_api.store(true, std::sync::atomic::Ordering::Relaxed);
    }

    fn pinned_tools(&self) -> BoxFuture<'_, Option<Vec<Json>>> {
        Box::pin(async {
            if let Some(pin) = self.pins.lock().get(self.app.slug()) {
                return Some(pin.definitions().collect());
            }
            let mut state = self.state.lock().await;
            self.store.refresh(&mut state).await.ok()?;
            let pin = state.apps.get(self.app.slug())?.pin.as_ref()?;
            pin.iter().map(|tool| RawValue::from_string(tool.definition.clone()).ok()).collect()
        })
    }
}
