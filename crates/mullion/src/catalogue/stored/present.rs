//! The stored state of a build with the feature `store`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mullion_access::{Membership, Rule, Slug};
use mullion_store::{Actor, Change, InstallState, State};

use super::Stale;
use crate::backend::{Backend, StoreError};
use crate::catalogue::keys::{KeyHolder, KeyTable};
use crate::catalogue::pin::PinnedTool;
use crate::catalogue::record::{Enablement, StoredApp, StoredInstall};

/// The store's state, as it was last read.
pub(crate) struct StoredState {
    backend: Backend,
    pub state: State,
}

impl StoredState {
    pub async fn load(backend: &Backend) -> Result<Self, StoreError> {
        let state = match &backend.0 {
            Some(store) => store.load().await?,
            None => State::default(),
        };
        Ok(Self { backend: backend.clone(), state })
    }

    /// Reads what has changed, and marks it in `stale`.
    pub async fn catch_up(&mut self, stale: &mut Stale) -> Result<(), StoreError> {
        let Some(store) = &self.backend.0 else { return Ok(()) };
        let changed = store.refresh(&mut self.state).await?;
        stale.apps.extend(changed.apps);
        stale.groups |= changed.groups;
        stale.rules |= changed.rules;
        stale.keys |= changed.keys;
        Ok(())
    }

    /// Records each app's read-only tools, and says whether there was a store to record them in.
    pub async fn record_first_seen(
        &mut self,
        lists: BTreeMap<Slug, BTreeSet<String>>,
        stale: &mut Stale,
    ) -> Result<bool, StoreError> {
        let Some(store) = &self.backend.0 else { return Ok(false) };
        let changes = lists.into_iter().map(|(app, read_only)| Change::FirstSeen { app, read_only });
        store.commit(&Actor::new("mullion", "catalogue"), changes.collect::<Vec<_>>()).await?;
        self.catch_up(stale).await.map(|()| true)
    }

    pub fn app(&self, slug: &Slug) -> StoredApp {
        let Some(app) = self.state.apps.get(slug) else { return StoredApp::default() };
        let installs = app.installs.iter().filter_map(|(reach, install)| {
            let enablement = match install.state {
                // What is left when a disable is undone: it installs nothing.
                InstallState::Enabled if install.manifest.is_none() => return None,
                InstallState::Enabled => Enablement::On,
                InstallState::Disabled => Enablement::Disabled,
                InstallState::Uninstalled => Enablement::NotInstalled,
            };
            Some((reach.clone(), StoredInstall { enablement, consented: install.consented.clone() }))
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

    pub fn keys(&self) -> KeyTable {
        let holders = self.state.keys.values().map(|key| {
            let others = key.other_tenants.iter().cloned().collect();
            let mut holder = KeyHolder::new(key.sha256.0, key.user.clone(), key.tenant.clone(), others);
            if key.delegated {
                holder.caller = holder.caller.delegated();
            }
            (key.sha256.0, KeyHolder { expires: key.expires, confined: key.confined, ..holder })
        });
        holders.collect()
    }
}
