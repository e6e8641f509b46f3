//! The stored state of a build with the feature `store`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mullion_access::{Authority, Membership, Reach, Rule, Slug};
use mullion_store::{Actor, Change, Install, InstallState, Signal, State};

use super::Stale;
use crate::backend::{Backend, StoreError};
use crate::catalogue::keys::{KeyHolder, KeyTable};
use crate::catalogue::record::{Enablement, StoredApp, StoredInstall};
use crate::catalogue::users::{PlacedBy, Users};
use crate::pin::{Pin, PinnedTool};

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
        stale.grants |= changed.grants;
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
        let pinned = |tool: &mullion_store::PinnedTool| {
            (tool.name.clone(), PinnedTool { digest: tool.digest.0, definition: tool.definition.clone() })
        };
        StoredApp {
            installs: installs(&app.installs),
            tenant_installs: installs(&app.tenant_installs),
            bindings: app.bindings.clone(),
            guards: app.guards.values().map(|(guard, _)| guard.clone()).collect(),
            pin: app.pin.as_ref().map(|tools| Arc::new(Pin(tools.iter().map(pinned).collect()))),
            first_read_only: app.first_seen_read_only.clone(),
            restarted: app.signals.get(&Signal::Restart).copied(),
            relisted: app.signals.get(&Signal::Relist).copied(),
        }
    }

    pub fn revision(&self) -> i64 {
        self.state.revision
    }

    pub fn memberships(&self) -> impl Iterator<Item = Membership> {
        self.state.memberships.keys().cloned()
    }

    pub fn rules(&self) -> impl Iterator<Item = Arc<Rule>> {
        self.state.rules.values().cloned()
    }

    pub fn ended_grants(&self) -> impl Iterator<Item = String> {
        self.state.ended_grants.iter().cloned()
    }

    /// Adds the users that the store knows to those that the settings declare.
    pub fn add_users(&self, mut users: Users) -> Users {
        for (id, stored) in &self.state.users {
            if stored.declaration.is_some() && !users.is_declared(id) {
                users.undeclared.insert(id.clone());
            }
            for (tenant, set_by) in &stored.tenants {
                users.place(id, PlacedBy::Key, *set_by, tenant);
            }
            if !stored.removals.is_empty() {
                let removals = stored.removals.iter().map(|(reach, time)| (reach.clone(), (*time).into()));
                users.removals.insert(id.clone(), removals.collect());
            }
        }
        for key in self.state.keys.values() {
            users.place(&key.user, PlacedBy::Key, key.set_by(), &key.tenant);
            for tenant in &key.other_tenants {
                users.place(&key.user, PlacedBy::Choice, key.set_by(), tenant);
            }
        }
        for (Membership { member, reach, .. }, set_by) in &self.state.memberships {
            let cause = match (reach, set_by) {
                _ if !member.is_user() => continue,
                (Reach::Cluster, _) => PlacedBy::Default,
                (Reach::Tenant(_), Authority::Cluster) => PlacedBy::Membership,
                (Reach::Tenant(_), Authority::Tenant) => PlacedBy::OwnMembership,
            };
            users.place(member, cause, *set_by, &reach.tenant().cloned().unwrap_or_default());
        }
        users
    }

    pub fn keys(&self, users: &Users) -> KeyTable {
        let holders =
            self.state.keys.values().filter(|key| !users.undeclared.contains(&key.user)).map(|key| {
                let others = key.other_tenants.iter().cloned().collect();
                let mut holder = KeyHolder::new(key.sha256.0, key.user.clone(), key.tenant.clone(), others);
                holder.caller = holder.caller.with_stored_key(key);
                if key.delegated {
                    holder.caller = holder.caller.delegated();
                }
                (
                    key.sha256.0,
                    KeyHolder { expires: key.expires.map(Into::into), confined: key.confined, ..holder },
                )
            });
        holders.collect()
    }
}

fn installs<K: Clone + Ord>(stored: &BTreeMap<K, Install>) -> BTreeMap<K, StoredInstall> {
    let installs = stored.iter().filter_map(|(key, install)| {
        let enablement = match install.state {
            // What is left when a disable is undone: it installs nothing.
            InstallState::Enabled if install.manifest.is_none() => return None,
            InstallState::Enabled => Enablement::On,
            InstallState::Disabled => Enablement::Disabled,
            InstallState::Uninstalled => Enablement::NotInstalled,
        };
        Some((key.clone(), StoredInstall { enablement, consented: install.consented.clone() }))
    });
    installs.collect()
}
