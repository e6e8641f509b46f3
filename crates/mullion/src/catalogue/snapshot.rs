//! All that one request reads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use foldhash::{HashMap, HashSet};
use mullion_access::{Policy, Slug, Subject, WRITER};
use mullion_surface::ActionId;
use quick_cache::sync::Cache;

use super::allowed_cache::AllowedCache;
use super::compile::CompiledApp;
#[cfg(feature = "guards")]
use super::guards::AppGuards;
use super::keys::{KeyHolder, KeyTable};
use super::record::{AppRecord, Readiness};
use super::users::Users;
use crate::caller::{Caller, Credential};
use crate::quota::Limiters;
use crate::settings::HostSettings;
use crate::verifier::Verified;

/// How many callers' group closures are kept.
const SUBJECTS: usize = 20_000;
/// How many verified tokens are kept.
const TOKENS: usize = 20_000;
/// How many tenants' names are kept.
#[cfg(feature = "store")]
const TENANTS: usize = 64;

/// What the verifier said of each token, and when, by the token's SHA-256.
type Tokens = Cache<[u8; 32], Arc<(Verified, Instant)>>;

/// The endpoint's state at one moment. Its parts are shared with the snapshots before and after it.
#[derive(Clone)]
pub(crate) struct Snapshot {
    pub host: Arc<HostSettings>,
    pub policy: Policy,
    pub apps: Arc<HashMap<Slug, Arc<AppRecord>>>,
    /// The apps whose own form is `brief` or `search`.
    pub on_demand: Arc<BTreeSet<Slug>>,
    /// The guards of each ready app that has any.
    #[cfg(feature = "guards")]
    pub guards: Arc<HashMap<Slug, Arc<AppGuards>>>,
    pub alone: Option<Readiness>,
    pub builtins: Arc<BTreeMap<Slug, Arc<CompiledApp>>>,
    /// Whether any app is still starting.
    pub starting: bool,
    /// Whether there has been a moment when none was.
    pub has_settled: bool,
    /// The store's revision that it holds.
    pub revision: i64,
    /// Whether any rule gives a right to data.
    pub has_data_allows: bool,
    /// The settings' restrictions that name no app, and can never take effect.
    pub ineffective: Arc<[String]>,
    pub limiters: Arc<Limiters>,
    pub tokens: Arc<Tokens>,
    pub allowed_cache: AllowedCache,
    pub users: Arc<Users>,
    pub(super) declared_keys: Arc<KeyTable>,
    pub(super) stored_keys: Arc<KeyTable>,
    pub(super) ended_grants: Arc<HashSet<String>>,
    subjects: Arc<Cache<Caller, Arc<Subject>>>,
    /// Each tenant's users and their groups, once its admin has asked for them.
    #[cfg(feature = "store")]
    pub tenant_names: Arc<Cache<mullion_access::Tenant, Arc<HashSet<mullion_access::Principal>>>>,
}

impl Default for Snapshot {
    fn default() -> Self {
        Self {
            host: Arc::default(),
            policy: Policy::default(),
            apps: Arc::default(),
            on_demand: Arc::default(),
            #[cfg(feature = "guards")]
            guards: Arc::default(),
            alone: None,
            builtins: Arc::default(),
            starting: false,
            has_settled: false,
            revision: 0,
            has_data_allows: false,
            ineffective: Arc::default(),
            limiters: Arc::default(),
            tokens: Arc::new(Cache::new(TOKENS)),
            allowed_cache: AllowedCache::default(),
            users: Arc::default(),
            declared_keys: Arc::default(),
            stored_keys: Arc::default(),
            ended_grants: Arc::default(),
            subjects: Arc::new(Cache::new(SUBJECTS)),
            #[cfg(feature = "store")]
            tenant_names: Arc::new(Cache::new(TENANTS)),
        }
    }
}

impl Snapshot {
    pub(super) fn set_groups(&mut self, groups: mullion_access::Groups) {
        self.policy.set_groups(groups);
        self.subjects = Arc::new(Cache::new(SUBJECTS));
        self.forget_tenant_names();
    }

    pub(super) fn set_users(&mut self, users: Users) {
        self.users = Arc::new(users);
        self.forget_tenant_names();
    }

    pub(super) fn set_host(&mut self, host: HostSettings) {
        self.host = Arc::new(host);
        self.tokens = Arc::new(Cache::new(TOKENS));
        self.forget_tenant_names();
    }

    fn forget_tenant_names(&mut self) {
        #[cfg(feature = "store")]
        {
            self.tenant_names = Arc::new(Cache::new(TENANTS));
        }
    }

    /// Whether nobody can sign in and there is nothing to sign in for: a registry is served alone.
    #[cfg(feature = "http")]
    pub fn is_open(&self) -> bool {
        let has_accounts = self.users.ids().next().is_some()
            || !self.users.undeclared.is_empty()
            || self.host.verifier.is_some();
        self.alone.is_some() && self.apps.is_empty() && !has_accounts
    }

    pub fn subject(&self, caller: &Caller) -> Arc<Subject> {
        self.subjects.get(caller).unwrap_or_else(|| {
            let (user, tenant) = (caller.principal().clone(), caller.tenant_id().clone());
            let groups = caller.groups().iter().cloned();
            let subject = Arc::new(self.policy.subject_of_key(user, tenant, groups, caller.key_makers()));
            self.subjects.insert(caller.clone(), subject.clone());
            subject
        })
    }

    pub fn key_holder(&self, digest: &[u8; 32]) -> Option<&KeyHolder> {
        self.declared_keys
            .get(digest)
            .or_else(|| self.stored_keys.get(digest))
            .filter(|holder| holder.is_live())
    }

    /// The holders of the stored keys that an admin made, whose denies count for them too.
    #[cfg(feature = "store")]
    pub fn holders_of_made_keys(&self) -> impl Iterator<Item = &Caller> {
        let live = self.stored_keys.values().filter(|it| !it.caller.key_makers().is_empty() && it.is_live());
        live.map(|holder| &holder.caller)
    }

    /// Whether what `caller` showed when it signed in would still get it in.
    pub fn accepts(&self, caller: &Caller) -> bool {
        if caller.has_expired() || caller.grant().is_some_and(|grant| self.ended_grants.contains(grant)) {
            return false;
        }
        match caller.credential() {
            Credential::Host { .. } => true,
            Credential::Token => {
                self.host.verifier.as_ref().is_some_and(|it| it.still_trusts(caller.principal()))
            }
            Credential::Key(digest) => self.key_holder(digest).is_some_and(|holder| {
                holder.caller.principal() == caller.principal() && holder.permits(caller.tenant_id())
            }),
        }
    }

    /// When `caller`'s credential runs out by itself.
    pub fn expiry_of(&self, caller: &Caller) -> Option<SystemTime> {
        match caller.credential() {
            Credential::Host { .. } | Credential::Token => caller.expires(),
            Credential::Key(digest) => {
                self.key_holder(digest)?.expires.into_iter().chain(caller.expires()).min()
            }
        }
    }

    /// Whether an action declares itself read-only, and a derived manifest has not made it a writer's all the same.
    pub fn trusts_read_only(&self, compiled: &CompiledApp, action: ActionId) -> bool {
        let derived = compiled
            .slug
            .as_ref()
            .filter(|slug| self.apps.get(*slug).is_some_and(|record| record.app.manifest().is_none()));
        let tool = derived.and_then(|slug| self.policy.app(slug)?.manifest().tools.get(action.index()));
        compiled.catalog.action(action).hints().is_read_only() && tool.is_none_or(|tool| tool.role != WRITER)
    }

    /// The app, or the built-ins, that a wire name points to.
    pub fn app_for(&self, name: &str) -> Option<&Arc<CompiledApp>> {
        let (slug, _) = mullion_surface::parse_name(name);
        let by_slug = self
            .apps
            .get(slug)
            .and_then(|record| record.readiness.ready())
            .or_else(|| self.builtins.get(slug));
        match self.alone.as_ref().and_then(Readiness::ready) {
            Some(alone)
                if !by_slug
                    .is_some_and(|compiled| compiled.catalog.tool_names().any(|known| known == name)) =>
            {
                Some(alone)
            }
            _ => by_slug,
        }
    }
}
