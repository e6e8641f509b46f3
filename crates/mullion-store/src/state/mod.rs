//! All that is changed at run time, as it stands at one revision.

mod change;
mod commit;
mod feed;
pub(crate) mod record;
mod user;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mullion_access::{
    Authority, Binding, Consent, Manifest, Membership, Principal, Reach, Rule, Slug, Tenant,
};
use mullion_guard::Guard;
use serde::{Deserialize, Serialize};

pub use self::change::{Change, Committed, Outcome};
pub use self::user::{ConfigVersion, Declaration, UserState};
use crate::{Digest, Key};

/// Counts the commits that changed something.
pub type Revision = i64;

/// A stored rule's or guard's number. It is never given to another.
pub type RuleId = i64;

/// The store's contents, but for data, secrets and the audit log. The default is an empty store's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct State {
    /// The revision at which it was read.
    pub revision: Revision,
    /// Each app of which anything is stored.
    pub apps: BTreeMap<Slug, AppState>,
    /// Who is in which group, and who set that.
    pub memberships: BTreeMap<Membership, Authority>,
    /// The rules, each with the origin `rule ID`.
    pub rules: BTreeMap<RuleId, Arc<Rule>>,
    /// The keys that are not revoked, by id. Some may have expired.
    pub keys: BTreeMap<String, Arc<Key>>,
    /// Each user who has had a key, was declared or was removed.
    pub users: BTreeMap<Principal, UserState>,
    /// The ids of the grants that have ended so lately that one of their access tokens may not have expired.
    pub ended_grants: BTreeSet<String>,
    pub(crate) stamp: i64,
}

/// What is stored of one app.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AppState {
    /// Its installs on the cluster's authority, for the whole cluster and for single tenants.
    pub installs: BTreeMap<Reach, Install>,
    /// Its installs on each tenant's own authority.
    pub tenant_installs: BTreeMap<Tenant, Install>,
    /// Its bindings, and who set each.
    pub bindings: BTreeMap<Binding, Authority>,
    /// Its guards, each with the origin `guard ID`, and who set each.
    pub guards: BTreeMap<RuleId, (Arc<Guard>, Authority)>,
    /// Its tools as they were pinned.
    pub pin: Option<Arc<[PinnedTool]>>,
    /// The tools that were read-only when its list was first seen.
    pub first_seen_read_only: Option<BTreeSet<String>>,
    /// The revision at which each signal was last sent to it. A replica acts when that changes.
    pub signals: BTreeMap<Signal, Revision>,
}

/// What every replica is asked to do with an app, once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    /// Stop its providers, and start them again.
    Restart,
    /// Have its providers list afresh.
    Relist,
}

/// Whether an app is installed within one reach, and on what terms.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Install {
    /// Whether it is to be served.
    pub state: InstallState,
    /// The manifest as installed. None if the app was only enabled, disabled or uninstalled here.
    pub manifest: Option<Arc<Manifest>>,
    /// What the installer agreed to.
    pub consented: Vec<Consent>,
}

/// Whether an install is to be served.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InstallState {
    /// It is.
    Enabled,
    /// It is not, and keeps its bindings and consent.
    Disabled,
    /// It is not. The record remains so that it overrides a config file.
    Uninstalled,
}

/// One tool's definition when its app was pinned.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PinnedTool {
    /// The local name.
    pub name: String,
    /// What a later definition is compared by.
    pub digest: Digest,
    /// The definition's JSON text, for showing what changed.
    pub definition: String,
}

/// The parts of a [`State`] that a refresh may have changed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Touched {
    /// The apps whose installs, bindings, guards or pin changed, those that are now gone from the state included.
    pub apps: BTreeSet<Slug>,
    /// Whether a membership was added or removed.
    pub groups: bool,
    /// Whether a rule was added or removed.
    pub rules: bool,
    /// Whether a key, or what is stored of a user, changed.
    pub keys: bool,
    /// Whether a grant has ended.
    pub grants: bool,
}

impl Touched {
    /// Whether nothing changed.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn between(old: &State, new: &State) -> Self {
        let slugs = old.apps.keys().chain(new.apps.keys());
        Self {
            apps: slugs.filter(|slug| old.apps.get(*slug) != new.apps.get(*slug)).cloned().collect(),
            groups: old.memberships != new.memberships,
            rules: old.rules != new.rules,
            keys: old.keys != new.keys || old.users != new.users,
            grants: old.ended_grants != new.ended_grants,
        }
    }
}
