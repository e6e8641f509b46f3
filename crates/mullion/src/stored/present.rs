//! The store's state, in the catalogue's terms.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mullion_access::{Membership, Rule, Slug};
use mullion_store::{Actor, Change, InstallState, State, Store, Workflow};
use mullion_wire::ServerOptions;
use secrecy::ExposeSecret;

use super::Touched;
use crate::catalogue::pin::PinnedTool;
use crate::catalogue::{Installed, KeyHolder, KeyRing, StoredApp, Switch};
use crate::flow::FlowKey;

pub(crate) type StoreError = mullion_store::Error;

/// The endpoint's store, if it was given one.
#[derive(Clone, Default)]
pub(crate) struct Backing(pub Option<Store>);

impl Backing {
    /// `None` if the state is not the store's to keep.
    pub async fn flow(&self, key: &FlowKey) -> Option<Result<Option<String>, StoreError>> {
        Some(self.workflow(key)?.get().await)
    }

    pub async fn swap_flow(
        &self,
        key: &FlowKey,
        old: Option<&str>,
        new: &str,
    ) -> Option<Result<bool, StoreError>> {
        Some(self.workflow(key)?.compare_and_swap(old, Some(new)).await)
    }

    /// Gives `options` the store's own secret, if they have none and it has one.
    pub async fn with_secret(&self, mut options: ServerOptions) -> Result<ServerOptions, StoreError> {
        let Some(store) = self.0.as_ref().filter(|_| options.secret.is_none()) else { return Ok(options) };
        match store.server_secret().await {
            Ok(secret) => options.secret = Some(secret.expose_secret().into()),
            Err(StoreError::SecretRequired) => {
                tracing::debug!("with no secret, sessions are valid in this process only")
            }
            Err(error) => return Err(error),
        }
        Ok(options)
    }

    fn workflow<'a>(&'a self, FlowKey { caller, app, workflow }: &'a FlowKey) -> Option<Workflow<'a>> {
        Some(self.0.as_ref()?.workflow(caller.tenant_id(), caller.principal(), app.as_ref()?, workflow))
    }
}

/// The store's state, as it was last read.
pub(crate) struct Stored {
    backing: Backing,
    pub state: State,
}

impl Stored {
    pub async fn load(backing: &Backing) -> Result<Self, StoreError> {
        let state = match &backing.0 {
            Some(store) => store.load().await?,
            None => State::default(),
        };
        Ok(Self { backing: backing.clone(), state })
    }

    /// Reads what has changed, and marks it in `touched`.
    pub async fn catch_up(&mut self, touched: &mut Touched) -> Result<(), StoreError> {
        let Some(store) = &self.backing.0 else { return Ok(()) };
        let changed = store.refresh(&mut self.state).await?;
        touched.apps.extend(changed.apps);
        touched.groups |= changed.groups;
        touched.rules |= changed.rules;
        touched.keys |= changed.keys;
        Ok(())
    }

    /// Records each app's read-only tools, and says whether there was a store to record them in.
    pub async fn record_first_seen(
        &mut self,
        lists: BTreeMap<Slug, BTreeSet<String>>,
        touched: &mut Touched,
    ) -> Result<bool, StoreError> {
        let Some(store) = &self.backing.0 else { return Ok(false) };
        let changes = lists.into_iter().map(|(app, read_only)| Change::FirstSeen { app, read_only });
        store.commit(&Actor::new("mullion", "catalogue"), changes.collect::<Vec<_>>()).await?;
        self.catch_up(touched).await.map(|()| true)
    }

    pub fn app(&self, slug: &Slug) -> StoredApp {
        let Some(app) = self.state.apps.get(slug) else { return StoredApp::default() };
        let installs = app.installs.iter().filter_map(|(reach, install)| {
            let switch = match install.state {
                // What is left when a disable is undone: it installs nothing.
                InstallState::Enabled if install.manifest.is_none() => return None,
                InstallState::Enabled => Switch::On,
                InstallState::Disabled => Switch::Disabled,
                InstallState::Uninstalled => Switch::NotInstalled,
            };
            Some((reach.clone(), Installed { switch, consented: install.consented.clone() }))
        });
        let pinned = |tool: &mullion_store::PinnedTool| {
            (tool.name.clone(), PinnedTool { digest: tool.digest.0, definition: tool.definition.clone() })
        };
        StoredApp {
            installs: installs.collect(),
            bindings: app.bindings.iter().cloned().collect(),
            pin: app.pin.as_ref().map(|tools| Arc::new(tools.iter().map(pinned).collect())),
            first_read_only: app.first_seen_read_only.clone(),
        }
    }

    pub fn revision(&self) -> i64 {
        self.state.revision
    }

    pub fn memberships(&self) -> impl Iterator<Item = Membership> {
        self.state.memberships.iter().cloned()
    }

    pub fn rules(&self) -> impl Iterator<Item = Arc<Rule>> {
        self.state.rules.values().cloned()
    }

    pub fn keys(&self) -> KeyRing {
        let holders = self.state.keys.values().map(|key| {
            let others = key.other_tenants.iter().cloned().collect();
            let holder = KeyHolder::new(key.sha256.0, key.user.clone(), key.tenant.clone(), others);
            (key.sha256.0, KeyHolder { expires: key.expires, confined: key.confined, ..holder })
        });
        holders.collect()
    }
}
