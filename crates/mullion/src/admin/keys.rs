//! Callers' keys.

use std::collections::BTreeSet;

use jiff::Timestamp;
use mullion_access::{Principal, Reach, Tenant};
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
    /// Whether someone other than its user or the operator made it. See [`Caller::is_delegated`](crate::Caller::is_delegated).
    pub delegated: bool,
    #[serde(skip)]
    sha256: Digest,
}

impl KeyInfo {
    /// Whether `text` is this key's secret.
    pub fn has_secret(&self, text: &str) -> bool {
        Digest::of(text) == self.sha256
    }

    fn of(
        Key { id, user, tenant, other_tenants, label, created, expires, delegated, sha256, .. }: Key,
    ) -> Self {
        Self { id, user, tenant, tenants: other_tenants, label, created, expires, delegated, sha256 }
    }
}

impl Admin {
    /// The stored keys whose tenant is within reach.
    pub async fn keys(&self) -> Result<Vec<KeyInfo>> {
        self.snapshot()?;
        let writer = self.endpoint.runtime.writer.lock().await;
        Ok(writer
            .stored
            .state
            .keys
            .values()
            .filter(|key| self.reach.includes(&key.tenant))
            .map(|key| KeyInfo::of(Key::clone(key)))
            .collect())
    }

    /// Makes a key in this admin's tenant, or else in its user's own. The secret is kept nowhere.
    ///
    /// A key that a tenant's admin makes never administers more than that tenant, whoever its user is. One that
    /// any admin makes for another user, or makes with such a key, is [delegated](crate::Caller::is_delegated).
    pub async fn create_key(&self, new: NewKey) -> Result<(KeyInfo, SecretString)> {
        self.require_all(&new.other_tenants)?;
        if self.snapshot()?.host.verifier.as_ref().is_some_and(|verifier| verifier.owns(&new.user)) {
            return Err(AdminError::Invalid(format!(
                "{} signs in with a token, and can have no key",
                new.user
            )));
        }
        let tenant = self.caller(&new.user)?.tenant_id().clone();
        let (mut key, secret) = Key::mint(new.user, tenant)?;
        (key.other_tenants, key.label, key.expires) = (new.other_tenants, new.label, new.expires);
        let own_reach = self.caller.as_ref().map(|caller| self.endpoint.admin_reach(caller)).transpose()?;
        key.confined = own_reach.is_some_and(|reach| reach != Reach::Cluster);
        key.delegated =
            self.caller.as_ref().is_some_and(|maker| maker.is_delegated() || *maker.principal() != key.user);
        self.commit([Change::AddKey(key.clone())]).await?;
        Ok((KeyInfo::of(key), secret))
    }

    /// Revokes a stored key. Its open streams end.
    pub async fn revoke_key(&self, id: &str) -> Result<bool> {
        let key = self.keys().await?.into_iter().find(|key| key.id == id);
        let key = key.ok_or_else(|| mullion_store::Error::NotFound("key with that id".to_owned()))?;
        self.require_all(&key.tenants)?;
        // A tenant's admin must not lock the cluster's out.
        if let Some(holder) = self.snapshot()?.key_holder(&key.sha256.0) {
            self.endpoint.admin_reach(&holder.caller).iter().try_for_each(|reach| self.require(reach))?;
        }
        self.change([Change::RevokeKey(id.to_owned())]).await
    }

    fn require_all(&self, tenants: &BTreeSet<Tenant>) -> Result<()> {
        tenants.iter().try_for_each(|tenant| self.require(&Reach::Tenant(tenant.clone())))
    }
}
