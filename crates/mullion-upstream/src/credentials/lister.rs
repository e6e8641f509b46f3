//! Whose credentials list an app's tools for everyone.

use std::sync::Arc;

use mullion::Caller;
use mullion::access::{Principal, Tenant};
use mullion_store::{Actor, Digest, Owner};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};

use super::Per;
use super::app::{App, Slot, encode};
use super::error::Result;
use crate::keyring::Keys;

#[derive(Serialize, Deserialize)]
struct Lister {
    tenant: Tenant,
    user: Principal,
    /// What an operator gave. The user can put others in its place by a link, and those must not list.
    own_credentials: Digest,
}

impl App {
    pub async fn listing_keys(self: &Arc<Self>) -> Result<Option<Keys>> {
        let Some((lister, _)) = self.read::<Lister>(&Owner::Shared, Slot::Lister).await? else {
            return Ok(None);
        };
        let caller = Caller::new(lister.user).in_tenant(lister.tenant);
        // Read first, so that a change between the two reads cannot pass.
        let keys = self.keys(&caller).await?.ok();
        let is_as_given = self.own_credentials(&caller).await? == lister.own_credentials;
        Ok(keys.filter(|_| is_as_given))
    }

    /// Follows an operator's setting a credential of `whose`: they list the tools, unless others do already.
    pub async fn nominate(self: &Arc<Self>, whose: &Caller, written: Per, by: &Actor) -> Result<()> {
        // A tenant's secret says nothing of whose own account is to be used with it.
        if written == Per::App || written != self.needs.per() || self.listing_keys().await?.is_some() {
            return Ok(());
        }
        let (tenant, user) = (whose.tenant_id().clone(), whose.principal().clone());
        let lister = Lister { tenant, user, own_credentials: self.own_credentials(whose).await? };
        let record = self.record("credential.list", &written.owner(whose), "the credentials", by);
        let id = self.id(&Owner::Shared, Slot::Lister);
        Ok(self.vault.secrets.put_recorded(&id, &encode(&lister), record).await?)
    }

    async fn own_credentials(&self, caller: &Caller) -> Result<Digest> {
        let (owner, mut parts) = (Per::User.owner(caller), Vec::new());
        if self.needs.has_users_login() {
            parts.push(self.grant(&owner).await?.map(|(grant, _)| grant.name));
        }
        for name in self.needs.users_secrets().collect::<Vec<_>>() {
            parts.push(self.secret(&owner, name).await?);
        }
        Ok(Digest::of(encode(&parts).expose_secret()))
    }
}
