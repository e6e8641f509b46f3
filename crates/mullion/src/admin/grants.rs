//! Who is signed in: grants to OAuth clients, and sessions in browsers.

use jiff::Timestamp;
use mullion_access::{Principal, Tenant};
use mullion_store::{Actor, Change, Digest, Grant, GrantedClient, Store};
use serde::Serialize;

use super::{Admin, AdminError, Result};
use crate::caller::Credential;
use crate::{Caller, Endpoint};

/// A grant or a session as it is reported, with nothing of its tokens.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct GrantInfo {
    /// What it is ended by.
    pub id: String,
    /// Whom it signs in.
    pub user: Principal,
    /// What an issuer calls that person.
    pub name: Option<String>,
    /// The tenant that it acts in.
    pub tenant: Tenant,
    /// `None` for a session in the console.
    pub client: Option<GrantedClient>,
    /// When the person signed in.
    pub created: Timestamp,
    /// When its client last got a token.
    pub refreshed: Option<Timestamp>,
    /// When it ends, unless it is refreshed.
    pub expires: Timestamp,
}

impl From<Grant> for GrantInfo {
    fn from(Grant { id, user, name, tenant, client, created, refreshed, expires, .. }: Grant) -> Self {
        Self { id, user, name, tenant, client, created, refreshed, expires }
    }
}

impl Endpoint {
    /// The grants and sessions of `person`, newest first.
    pub async fn own_grants(&self, person: &Caller) -> Result<Vec<GrantInfo>> {
        let snapshot = self.runtime.snapshot.load_full();
        if !snapshot.accepts(person) {
            return Err(AdminError::Forbidden("your credential is no longer valid".to_owned()));
        }
        // A key's user may be another person in another tenant, and a delegated key is not that person at all.
        let is_own = |grant: &Grant| match (grant.key, person.credential()) {
            (Some(key), Credential::Key(own)) if key.0 == *own => true,
            (Some(_), _) => grant.tenant == *person.tenant_id() && !person.is_delegated(),
            (None, _) => !person.is_delegated(),
        };
        self.live_grants(Some(person.principal()), is_own).await
    }

    /// Ends one of the [`own_grants`](Self::own_grants) of `person`.
    pub async fn end_own_grant(&self, person: &Caller, id: &str) -> Result<GrantInfo> {
        let grant = with_id(self.own_grants(person).await?, id)?;
        self.end_grant(&person.actor(), id, "its user ended it").await.map(|()| grant)
    }

    /// Whom the key with this digest stands for, and the other tenants that it may choose.
    #[doc(hidden)]
    pub fn key_holder(&self, key: &Digest) -> Option<(Caller, Vec<Tenant>)> {
        let snapshot = self.runtime.snapshot.load();
        snapshot.key_holder(&key.0).map(|holder| (holder.caller.clone(), holder.other_tenants.clone()))
    }

    /// Stores the grant that `person` has agreed to.
    #[doc(hidden)]
    pub async fn add_grant(&self, person: &Caller, grant: Grant) -> Result<()> {
        self.commit_grant(&person.actor(), Change::AddGrant(grant.into())).await
    }

    /// Ends a grant, whoever's it is, if it is there.
    #[doc(hidden)]
    pub async fn end_grant(&self, actor: &Actor, id: &str, cause: &str) -> Result<()> {
        self.commit_grant(actor, Change::EndGrant { id: id.to_owned(), cause: cause.to_owned() }).await
    }

    async fn commit_grant(&self, actor: &Actor, change: Change) -> Result<()> {
        self.required_store()?.commit(actor, [change]).await?;
        self.runtime.catch_up().await?;
        Ok(())
    }

    async fn live_grants(
        &self,
        user: Option<&Principal>,
        is_wanted: impl Fn(&Grant) -> bool,
    ) -> Result<Vec<GrantInfo>> {
        Ok(self.keep_live(self.required_store()?.grants(user).await?, is_wanted))
    }

    /// A grant whose key or issuer is gone signs nobody in, though it is still stored.
    fn keep_live(&self, grants: Vec<Grant>, is_wanted: impl Fn(&Grant) -> bool) -> Vec<GrantInfo> {
        let snapshot = self.runtime.snapshot.load();
        let is_live = |grant: &Grant| match grant.key {
            Some(key) => {
                snapshot.key_holder(&key.0).is_some_and(|holder| *holder.caller.principal() == grant.user)
            }
            None => snapshot.host.verifier.as_ref().is_none_or(|verifier| verifier.still_trusts(&grant.user)),
        };
        grants.into_iter().filter(|grant| is_wanted(grant) && is_live(grant)).map(Into::into).collect()
    }

    fn required_store(&self) -> Result<&Store> {
        self.store().ok_or(AdminError::NoStore)
    }
}

impl Admin {
    /// The grants and sessions whose tenant is within reach, newest first.
    pub async fn grants(&self) -> Result<Vec<GrantInfo>> {
        self.grants_of(None).await
    }

    /// The same, with those whose key or issuer these settings lack. Other settings on this store may have it.
    #[doc(hidden)]
    pub async fn stored_grants(&self) -> Result<Vec<GrantInfo>> {
        let view = self.view()?;
        let mut grants = self.store.grants(None).await?;
        grants.retain(|grant| self.reach.includes(&grant.tenant) && !view.hides_user(&grant.user));
        Ok(grants.into_iter().map(Into::into).collect())
    }

    /// Those of one user, or of all.
    pub(super) async fn grants_of(&self, user: Option<&Principal>) -> Result<Vec<GrantInfo>> {
        let view = self.view()?;
        self.endpoint
            .live_grants(user, |grant| self.reach.includes(&grant.tenant) && !view.hides_user(&grant.user))
            .await
    }

    /// Those of the [`grants`](Self::grants) that have each word of `search` in their id, user, name, tenant or client.
    /// It looks at no more than the `limit` that last longest, and says whether there may be others.
    pub async fn find_grants(&self, search: &str, limit: u32) -> Result<(Vec<GrantInfo>, bool)> {
        let view = self.view()?;
        let words: Vec<_> = search.split_whitespace().map(str::to_lowercase).collect();
        // A session is found by "console", which is not stored with it.
        let stored_words =
            words.iter().filter(|word| !"console".contains(*word)).cloned().collect::<Vec<_>>().join(" ");
        let mut found = self.store.find_grants(self.reach.tenant(), &stored_words, limit).await?;
        let is_cut_short = found.len() >= limit as usize;
        found.sort_by_key(|grant| std::cmp::Reverse(grant.created));
        let is_wanted = |Grant { id, user, name, tenant, client, .. }: &Grant| {
            let client = client.as_ref().map_or("console", |client| &client.name);
            let text = format!("{id} {user} {} {tenant} {client}", name.as_deref().unwrap_or_default())
                .to_lowercase();
            !view.hides_user(user) && words.iter().all(|word| text.contains(word))
        };
        Ok((self.endpoint.keep_live(found, is_wanted), is_cut_short))
    }

    /// What an issuer calls `user`, while that person is signed in.
    pub async fn display_name(&self, user: &Principal) -> Result<Option<String>> {
        if !self.snapshot()?.host.verifier.as_ref().is_some_and(|verifier| verifier.owns(user)) {
            return Ok(None);
        }
        Ok(self.grants_of(Some(user)).await?.into_iter().find_map(|grant| grant.name))
    }

    /// Ends one of the [`grants`](Self::grants). Its tokens stop working, and its open streams end.
    pub async fn end_grant(&self, id: &str) -> Result<GrantInfo> {
        self.require_change()?;
        let view = self.view()?;
        let grant = self.store.grant(id).await?;
        let grant = grant.filter(|grant| self.reach.includes(&grant.tenant) && !view.hides_user(&grant.user));
        let grant = with_id(grant.map(Into::into), id)?;
        self.endpoint.end_grant(&self.actor, id, "an admin ended it").await.map(|()| grant)
    }
}

fn with_id(grants: impl IntoIterator<Item = GrantInfo>, id: &str) -> Result<GrantInfo> {
    let found = grants.into_iter().find(|grant| grant.id == id);
    found.ok_or_else(|| mullion_store::Error::NotFound("grant or session with that id".to_owned()).into())
}
