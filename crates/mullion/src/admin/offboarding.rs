//! Ending all of a person's access at once.

use mullion_access::{Authority, Effect, Operations, Principal, Reach, Rule, Target};
use mullion_store::Change;

use super::{Admin, AdminError, KeyInfo, PersonSource, Result};

/// What is left of a person after [`Admin::offboard`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Offboarded {
    /// Nothing.
    Removed,
    /// A deny of everything, since the settings, an issuer or a key of another tenant still sign the person in.
    Denied,
}

impl Admin {
    /// What [`offboard`](Self::offboard) would leave of the person, or why this admin cannot do it.
    pub async fn can_offboard(&self, id: &Principal) -> Result<Offboarded> {
        self.require_change()?;
        let person = self.person(id).await?;
        if self
            .caller
            .as_ref()
            .is_some_and(|own| own.principal() == id && self.reach.includes(own.tenant_id()))
        {
            return Err(AdminError::Invalid("that would end your own access: ask another admin".to_owned()));
        }
        if person.source == PersonSource::Config && self.authority == Authority::Tenant {
            return Err(AdminError::Forbidden(format!(
                "the configuration declares {id}, so it takes a cluster admin; you can deny the user everything"
            )));
        }
        let is_issuers = self.snapshot()?.host.verifier.as_ref().is_some_and(|verifier| verifier.owns(id));
        Ok(if is_issuers || person.source == PersonSource::Config || self.has_key_from_outside(id).await {
            Offboarded::Denied
        } else {
            Offboarded::Removed
        })
    }

    /// Those of the [keys that the person made](Self::keys_made_by) which off-boarding with this `outcome` revokes,
    /// since they would lose a deny or a guard that they inherit.
    pub async fn keys_revoked_with(&self, id: &Principal, outcome: Offboarded) -> Result<Vec<KeyInfo>> {
        let ids = self.freed_keys(id, outcome == Offboarded::Denied).await?;
        self.keys_where(|key| ids.contains(&key.id)).await
    }

    /// Ends all of a person's access within reach, and deletes all that [`remove_user`](Self::remove_user) does.
    ///
    /// One whom the settings declare, or whom an issuer or a key of another tenant signs in, cannot be removed from here,
    /// and is denied everything too. [Some keys](Self::keys_revoked_with) that it made for others are revoked.
    pub async fn offboard(&self, id: &Principal) -> Result<Offboarded> {
        self.end_access(id, self.can_offboard(id).await?).await
    }

    /// As [`offboard`](Self::offboard), for a user who signs in with a token, on an endpoint that has no verifier.
    #[doc(hidden)]
    pub async fn offboard_token_user(&self, id: &Principal) -> Result<Offboarded> {
        if !id.is_user() || self.view()?.hides_user(id) {
            return Err(AdminError::UnknownUser(id.clone()));
        }
        self.end_access(id, Offboarded::Denied).await
    }

    async fn end_access(&self, id: &Principal, outcome: Offboarded) -> Result<Offboarded> {
        let (reach, keep_denies) = (self.reach.clone(), outcome == Offboarded::Denied);
        let mut changes: Vec<_> =
            self.freed_keys(id, keep_denies).await?.into_iter().map(Change::RevokeKey).collect();
        changes.push(Change::RemoveUser { user: id.clone(), reach: reach.clone(), keep_denies });
        let denies_all = |rule: &Rule| {
            (&rule.who, rule.effect, &rule.target, &rule.reach)
                == (id, Effect::Deny, &Target::Cluster, &reach)
                && rule.operations == Operations::ALL
        };
        if keep_denies
            && !self.rules_where(denies_all).await?.iter().any(|it| it.stored && it.set_by == self.authority)
        {
            changes.extend(
                Rule::denies(id, None, None).into_iter().map(|it| Change::AddRule(it.within(reach.clone()))),
            );
        }
        // The removal takes the store's note of the declaration too, by which the deny goes when the user does.
        let config = self.endpoint.runtime.writer.lock().await.settings.version.clone();
        if reach == Reach::Cluster && self.snapshot()?.users.is_declared(id) {
            changes.extend(config.map(|config| Change::DeclareUser { user: id.clone(), config }));
        }
        self.commit(changes).await?;
        self.endpoint.purge_user(&reach, id).await.map(|()| outcome)
    }
}
