//! One row of the state. The JSON of these types is part of the store's format.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Arc;

use jiff::Timestamp;
use mullion_access::{Authority, Binding, Membership, Principal, Reach, Rule, Slug, Tenant};
use mullion_guard::Guard;
use serde::{Deserialize, Serialize};

use crate::{
    AppState, Declaration, Error, Install, Key, PinnedTool, Result, Revision, RuleId, Signal, State, Touched,
    UserState,
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StateRecord {
    Install(Slug, Reach, Install),
    TenantInstall(Slug, Tenant, Install),
    Binding(Slug, Binding),
    Pin(Slug, Arc<[PinnedTool]>),
    FirstSeen(Slug, BTreeSet<String>),
    Signal(Slug, Signal, Revision),
    Membership(Membership),
    Rule(RuleId, Arc<Rule>),
    Guard(RuleId, Arc<Guard>),
    Key(Arc<Key>),
    UserTenant(Principal, Tenant),
    Declaration(Principal, Declaration),
    Removal(Principal, Reach, Timestamp),
    EndedGrant(String, Timestamp),
}

/// What a record is replaced and removed by.
pub(crate) enum RecordName<'a> {
    Install(&'a Slug, &'a Reach),
    TenantInstall(&'a Slug, &'a Tenant),
    Binding(&'a Slug, &'a Binding),
    Pin(&'a Slug),
    FirstSeen(&'a Slug),
    Signal(&'a Slug, Signal),
    Membership(&'a Membership),
    Rule(RuleId),
    Guard(RuleId),
    Key(&'a str),
    UserTenant(&'a Principal, &'a Tenant),
    Declaration(&'a Principal),
    Removal(&'a Principal, &'a Reach),
    EndedGrant(&'a str),
}

impl RecordName<'_> {
    /// Validated names hold no tab, and free text is escaped, so two records never share a name.
    pub fn encode(&self) -> String {
        let escaped = |text: &str| serde_json::Value::from(text);
        let parts: &[&dyn Display] = match self {
            Self::Install(app, reach) => &[&"install", app, reach],
            Self::TenantInstall(app, tenant) => &[&"tenant_install", app, tenant],
            Self::Binding(app, it) => &[&"binding", app, &it.reach, &it.who, &escaped(&it.role)],
            Self::Pin(app) => &[&"pin", app],
            Self::FirstSeen(app) => &[&"first_seen", app],
            Self::Signal(app, Signal::Restart) => &[&"restart", app],
            Self::Signal(app, Signal::Relist) => &[&"relist", app],
            Self::Membership(it) => &[&"membership", &it.reach, &it.group, &it.member],
            Self::Rule(id) => &[&"rule", id],
            Self::Guard(id) => &[&"guard", id],
            Self::Key(id) => &[&"key", &escaped(id)],
            Self::UserTenant(user, tenant) => &[&"user_tenant", user, tenant],
            Self::Declaration(user) => &[&"declaration", user],
            Self::Removal(user, reach) => &[&"removal", user, reach],
            Self::EndedGrant(id) => &[&"ended_grant", &escaped(id)],
        };
        parts.iter().map(ToString::to_string).collect::<Vec<_>>().join("\t")
    }

    /// What a message calls a record of this kind.
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Install(..) | Self::TenantInstall(..) => "install",
            Self::Binding(..) => "binding",
            Self::Pin(_) | Self::FirstSeen(_) => "pin",
            Self::Signal(..) => "signal",
            Self::Membership(_) => "membership",
            Self::Rule(_) => "rule",
            Self::Guard(_) => "guard",
            Self::Key(_) => "key",
            Self::UserTenant(..) | Self::Declaration(_) | Self::Removal(..) => "user",
            Self::EndedGrant(_) => "grant",
        }
    }
}

/// The column `set_by`.
pub(crate) fn encode_authority(authority: Authority) -> &'static str {
    match authority {
        Authority::Cluster => "cluster",
        Authority::Tenant => "tenant",
    }
}

pub(crate) fn decode_authority(set_by: &str) -> Authority {
    if set_by == "tenant" { Authority::Tenant } else { Authority::Cluster }
}

impl StateRecord {
    pub fn decode(body: &str) -> Result<Self> {
        serde_json::from_str(body).map_err(Error::corrupt)
    }

    pub fn name(&self) -> RecordName<'_> {
        match self {
            Self::Install(app, reach, _) => RecordName::Install(app, reach),
            Self::TenantInstall(app, tenant, _) => RecordName::TenantInstall(app, tenant),
            Self::Binding(app, binding) => RecordName::Binding(app, binding),
            Self::Pin(app, _) => RecordName::Pin(app),
            Self::FirstSeen(app, _) => RecordName::FirstSeen(app),
            Self::Signal(app, signal, _) => RecordName::Signal(app, *signal),
            Self::Membership(membership) => RecordName::Membership(membership),
            Self::Rule(id, _) => RecordName::Rule(*id),
            Self::Guard(id, _) => RecordName::Guard(*id),
            Self::Key(key) => RecordName::Key(&key.id),
            Self::UserTenant(user, tenant) => RecordName::UserTenant(user, tenant),
            Self::Declaration(user, _) => RecordName::Declaration(user),
            Self::Removal(user, reach, _) => RecordName::Removal(user, reach),
            Self::EndedGrant(id, _) => RecordName::EndedGrant(id),
        }
    }

    pub fn app(&self) -> Option<&Slug> {
        match self {
            Self::Install(app, ..)
            | Self::TenantInstall(app, ..)
            | Self::Binding(app, _)
            | Self::Pin(app, _)
            | Self::FirstSeen(app, _)
            | Self::Signal(app, ..) => Some(app),
            Self::Guard(_, guard) => Some(&guard.app),
            _ => None,
        }
    }

    /// The one tenant in which it counts.
    pub fn tenant(&self) -> Option<&Tenant> {
        match self {
            Self::Install(_, reach, _) | Self::Removal(_, reach, _) => reach.tenant(),
            Self::TenantInstall(_, tenant, _) | Self::UserTenant(_, tenant) => Some(tenant),
            Self::Binding(_, binding) => binding.reach.tenant(),
            Self::Membership(membership) => membership.reach.tenant(),
            Self::Rule(_, rule) => rule.reach.tenant(),
            Self::Guard(_, guard) => guard.reach.tenant(),
            Self::Key(key) => Some(&key.tenant),
            Self::Pin(..)
            | Self::FirstSeen(..)
            | Self::Signal(..)
            | Self::Declaration(..)
            | Self::EndedGrant(..) => None,
        }
    }

    /// The user or group that it is for.
    pub fn principal(&self) -> Option<&Principal> {
        match self {
            Self::Binding(_, binding) => Some(&binding.who),
            Self::Membership(membership) => Some(&membership.member),
            Self::Rule(_, rule) => Some(&rule.who),
            Self::Guard(_, guard) => guard.who.as_ref(),
            Self::Key(key) => Some(&key.user),
            Self::UserTenant(user, _) | Self::Declaration(user, _) | Self::Removal(user, ..) => Some(user),
            Self::Install(..)
            | Self::TenantInstall(..)
            | Self::Pin(..)
            | Self::FirstSeen(..)
            | Self::Signal(..)
            | Self::EndedGrant(..) => None,
        }
    }

    pub fn mark_in(&self, touched: &mut Touched) {
        match self {
            Self::Membership(_) => touched.groups = true,
            Self::Rule(..) => touched.rules = true,
            Self::EndedGrant(..) => touched.grants = true,
            Self::Key(_) | Self::UserTenant(..) | Self::Declaration(..) | Self::Removal(..) => {
                touched.keys = true
            }
            _ => touched.apps.extend(self.app().cloned()),
        }
    }
}

impl State {
    pub(crate) fn insert(&mut self, record: StateRecord, set_by: Authority) {
        match record {
            StateRecord::Install(app, reach, install) => {
                _ = self.app_mut(app).installs.insert(reach, install)
            }
            StateRecord::TenantInstall(app, tenant, install) => {
                self.app_mut(app).tenant_installs.insert(tenant, install);
            }
            StateRecord::Binding(app, binding) => _ = self.app_mut(app).bindings.insert(binding, set_by),
            StateRecord::Pin(app, tools) => self.app_mut(app).pin = Some(tools),
            StateRecord::FirstSeen(app, names) => self.app_mut(app).first_seen_read_only = Some(names),
            StateRecord::Signal(app, signal, sent) => _ = self.app_mut(app).signals.insert(signal, sent),
            StateRecord::Membership(membership) => _ = self.memberships.insert(membership, set_by),
            StateRecord::Rule(id, mut rule) => {
                Arc::make_mut(&mut rule).set_by = set_by;
                self.rules.insert(id, rule);
            }
            StateRecord::Guard(id, guard) => {
                _ = self.app_mut(guard.app.clone()).guards.insert(id, (guard, set_by))
            }
            StateRecord::Key(key) => _ = self.keys.insert(key.id.clone(), key),
            StateRecord::UserTenant(user, tenant) => _ = self.user_mut(user).tenants.insert(tenant, set_by),
            StateRecord::Declaration(user, declaration) => {
                self.user_mut(user).declaration = Some(declaration)
            }
            StateRecord::Removal(user, reach, time) => _ = self.user_mut(user).removals.insert(reach, time),
            StateRecord::EndedGrant(id, _) => _ = self.ended_grants.insert(id),
        }
    }

    pub(crate) fn remove(&mut self, record: StateRecord) {
        let (app, user) = (record.app().cloned(), record.principal().cloned());
        match record {
            StateRecord::Install(app, reach, _) => _ = self.app_mut(app).installs.remove(&reach),
            StateRecord::TenantInstall(app, tenant, _) => {
                _ = self.app_mut(app).tenant_installs.remove(&tenant)
            }
            StateRecord::Binding(app, binding) => _ = self.app_mut(app).bindings.remove(&binding),
            StateRecord::Pin(app, _) => self.app_mut(app).pin = None,
            StateRecord::FirstSeen(app, _) => self.app_mut(app).first_seen_read_only = None,
            StateRecord::Signal(app, signal, _) => _ = self.app_mut(app).signals.remove(&signal),
            StateRecord::Membership(membership) => _ = self.memberships.remove(&membership),
            StateRecord::Rule(id, _) => _ = self.rules.remove(&id),
            StateRecord::Guard(id, guard) => _ = self.app_mut(guard.app.clone()).guards.remove(&id),
            StateRecord::Key(key) => _ = self.keys.remove(&key.id),
            StateRecord::UserTenant(user, tenant) => _ = self.user_mut(user).tenants.remove(&tenant),
            StateRecord::Declaration(user, _) => self.user_mut(user).declaration = None,
            StateRecord::Removal(user, reach, _) => _ = self.user_mut(user).removals.remove(&reach),
            StateRecord::EndedGrant(id, _) => _ = self.ended_grants.remove(&id),
        }
        if let Some(emptied) = app.filter(|app| self.apps.get(app) == Some(&AppState::default())) {
            self.apps.remove(&emptied);
        }
        if let Some(emptied) = user.filter(|user| self.users.get(user) == Some(&UserState::default())) {
            self.users.remove(&emptied);
        }
    }

    fn app_mut(&mut self, app: Slug) -> &mut AppState {
        self.apps.entry(app).or_default()
    }

    fn user_mut(&mut self, user: Principal) -> &mut UserState {
        self.users.entry(user).or_default()
    }
}
