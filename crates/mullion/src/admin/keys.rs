//! Callers' keys.

use std::collections::BTreeSet;

use jiff::Timestamp;
use mullion_access::{Authority, Principal, Reach, Tenant};
use mullion_store::{Change, Digest, Key};
use secrecy::SecretString;
use serde::Serialize;

use super::{Admin, AdminError, Result};

/// What a new key is for.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct NewKey {
    /// Whom it signs in. The user need not be declared.
    pub user: Principal,
    /// The other tenants that a request may choose.
    pub other_tenants: BTreeSet<Tenant>,
    /// A note on what it is for.
    pub label: String,
    /// When it stops working.
    pub expires: Option<Timestamp>,
}

impl NewKey {
    /// A key for `user` that does not expire.
    pub fn new(user: Principal) -> Self {
        Self { user, other_tenants: BTreeSet::new(), label: String::new(), expires: None }
    }
}

/// A stored key as it is reported, with nothing of its secret.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct KeyInfo {
    /// What it is revoked by.
    pub id: String,
    /// Whom it signs in.
    pub user: Principal,
    /// The tenant that it acts in.
    pub tenant: Tenant,
    /// The other tenants that a request may choose.
    pub tenants: BTreeSet<Tenant>,
    /// A note on what it is for.
    pub label: String,
    /// When it was made.
    pub created: Timestamp,
    /// When it stops working.
    pub expires: Option<Timestamp>,
    /// When it last signed a request in, to within ten seconds.
    pub last_used: Option<Timestamp>,
    /// Whether someone other than its user or the operator made it. See [`Caller::is_delegated`](crate::Caller::is_delegated).
    pub delegated: bool,
    /// On whose authority it was made.
    pub set_by: Authority,
    /// Whether this admin may revoke it.
    pub removable: bool,
    #[serde(skip)]
    sha256: Digest,
}

impl KeyInfo {
    /// Whether `text` is this key's secret.
    pub fn has_secret(&self, text: &str) -> bool {
        Digest::of(text) == self.sha256
    }
}

impl Admin {
    /// The stored keys whose tenant is within reach.
    pub async fn keys(&self) -> Result<Vec<KeyInfo>> {
        self.keys_where(|_| true).await
    }

    /// Those of the [`keys`](Self::keys) that `maker` made for other users, or that were made with those, and that have
    /// not expired. Most outlast its [off-boarding](Self::offboard), and it may have kept their secrets.
    pub async fn keys_made_by(&self, maker: &Principal) -> Result<Vec<KeyInfo>> {
        let now = Timestamp::now();
        self.keys_where(|key| {
            key.user != *maker && key.makers.contains(maker) && key.expires.is_none_or(|time| time > now)
        })
        .await
    }

    pub(super) async fn keys_where(&self, is_wanted: impl Fn(&Key) -> bool) -> Result<Vec<KeyInfo>> {
        self.snapshot()?;
        self.flush_audit().await;
        let mut keys: Vec<_> = {
            let writer = self.endpoint.runtime.writer.lock().await;
            let all = writer.stored.state.keys.values();
            all.filter(|key| is_wanted(key) && self.reach.includes(&key.tenant))
                .map(|key| self.key_info(key))
                .collect()
        };
        let uses = self.store.key_uses(&keys.iter().map(|key| key.id.as_str()).collect::<Vec<_>>()).await?;
        keys.iter_mut().for_each(|key| key.last_used = uses.get(&key.id).copied());
        Ok(keys)
    }

    /// Makes a key in this admin's tenant, or else in its user's own. The secret is kept nowhere.
    ///
    /// A key that a tenant's admin makes never administers more than that tenant, whoever its user is. One that
    /// any admin makes for another user, or makes with such a key, is [delegated](crate::Caller::is_delegated).
    /// The cluster's denies on the admin count for the key too, since the admin can use it.
    pub async fn create_key(&self, new: NewKey) -> Result<(KeyInfo, SecretString)> {
        self.require_all(&new.other_tenants)?;
        if self.snapshot()?.host.verifier.as_ref().is_some_and(|verifier| verifier.owns(&new.user)) {
            return Err(AdminError::Invalid(format!(
                "{} signs in with a token, and can have no key",
                new.user
            )));
        }
        if new.user.is_everyone() {
            return Err(AdminError::Invalid("a key is for one user, not for everyone".to_owned()));
        }
        self.refuse_if_tenant_is_unclear(&new.user)?;
        let tenant = self.caller(&new.user)?.tenant_id().clone();
        let (mut key, secret) = Key::mint(new.user, tenant)?;
        (key.other_tenants, key.label, key.expires) = (new.other_tenants, new.label, new.expires);
        key.confined = self.authority == Authority::Tenant;
        if let Some(maker) = &self.caller {
            let makers = [maker.principal()].into_iter().chain(maker.groups()).chain(maker.key_makers());
            key.makers = makers.collect::<BTreeSet<_>>().into_iter().cloned().collect();
            // The same name can be another person's in another tenant.
            let mut tenants = key.other_tenants.iter().chain([&key.tenant]);
            let is_own = *maker.principal() == key.user && tenants.all(|tenant| tenant == maker.tenant_id());
            key.delegated = maker.is_delegated() || !is_own;
        }
        self.commit([Change::AddKey(key.clone())]).await?;
        Ok((self.key_info(&key), secret))
    }

    /// Revokes a stored key. Its open streams end. A tenant's admin revokes only keys that were made on the tenant's authority.
    pub async fn revoke_key(&self, id: &str) -> Result<bool> {
        if self.keys_where(|key| key.id == id).await?.is_empty() {
            return Err(mullion_store::Error::NotFound("key with that id".to_owned()).into());
        }
        self.change([Change::RevokeKey(id.to_owned())]).await
    }

    /// Whether `user` has a key that is out of reach, and may choose this admin's tenant.
    pub(super) async fn has_key_from_outside(&self, user: &Principal) -> bool {
        let Some(tenant) = self.reach.tenant() else { return false };
        let writer = self.endpoint.runtime.writer.lock().await;
        let mut keys = writer.stored.state.keys.values();
        keys.any(|key| key.user == *user && key.tenant != *tenant && key.other_tenants.contains(tenant))
    }

    /// Two tenants can each have a user of one name. Neither gets the other's key by chance.
    fn refuse_if_tenant_is_unclear(&self, user: &Principal) -> Result<()> {
        match self.snapshot()?.users.placements(user) {
            [first, second, ..]
                if self.reach == Reach::Cluster
                    && (first.cause, first.set_by) == (second.cause, second.set_by) =>
            {
                Err(AdminError::Invalid(format!(
                    "{user} is in the tenants {} and {}: say which one the key is for",
                    first.tenant, second.tenant
                )))
            }
            _ => Ok(()),
        }
    }

    fn key_info(&self, key: &Key) -> KeyInfo {
        let is_shown = |tenant: &&Tenant| self.authority == Authority::Cluster || self.reach.includes(tenant);
        KeyInfo {
            id: key.id.clone(),
            user: key.user.clone(),
            tenant: key.tenant.clone(),
            tenants: key.other_tenants.iter().filter(is_shown).cloned().collect(),
            label: key.label.clone(),
            created: key.created,
            expires: key.expires,
            last_used: None,
            delegated: key.delegated,
            set_by: key.set_by(),
            removable: self.may_undo(key.set_by()),
            sha256: key.sha256,
        }
    }

    fn require_all(&self, tenants: &BTreeSet<Tenant>) -> Result<()> {
        tenants.iter().try_for_each(|tenant| self.require(&Reach::Tenant(tenant.clone())))
    }
}
