//! All of a store's credentials, and which server secret opens each.

use std::fmt;

use mullion::access::{Principal, Slug, Tenant};
use mullion_store::{Actor, Owner, Secret, SecretId, Secrets};
use secrecy::ExposeSecret;
use serde::Serialize;

use super::error::Result;
use super::grant::Grant;
use super::records::{RecordKind, Records};

/// A stored secret or login, without its value.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct StoredCredential {
    /// The app that it is for.
    pub app: Slug,
    /// The secret's name, or `None` for a login.
    pub name: Option<String>,
    /// Whose it is, unless it serves every tenant.
    pub tenant: Option<Tenant>,
    /// Whose it is, unless it serves a whole tenant.
    pub user: Option<Principal>,
    /// Whether it can be used.
    pub state: CredentialState,
}

/// Whether a stored credential can be used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CredentialState {
    /// The server's secret opens it.
    Ready,
    /// One of the old secrets opens it, and it has not been sealed anew.
    OldSecret,
    /// None of the secrets opens it.
    Locked,
    /// It is a login that has expired or was revoked.
    Ended,
}

impl fmt::Display for CredentialState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Ready => "ready",
            Self::OldSecret => "old-secret",
            Self::Locked => "locked",
            Self::Ended => "ended",
        })
    }
}

pub(super) async fn list(secrets: &Secrets) -> Result<Vec<StoredCredential>> {
    let mut credentials = Vec::new();
    for (id, secret) in secrets.all().await? {
        let name = match RecordKind::from_name(&id.name) {
            Some(RecordKind::Secret(name)) => Some(name.to_owned()),
            Some(RecordKind::Grant) => None,
            _ => continue,
        };
        let state = match &secret {
            None => CredentialState::Locked,
            Some(secret) if secret.has_old_key => CredentialState::OldSecret,
            Some(secret) if grant(&id, secret).is_some_and(|it| !it.tokens.are_usable()) => {
                CredentialState::Ended
            }
            Some(_) => CredentialState::Ready,
        };
        let (tenant, user) = match id.owner {
            Owner::Shared => (None, None),
            Owner::Tenant(tenant) => (Some(tenant), None),
            Owner::User(tenant, user) => (Some(tenant), Some(user)),
        };
        credentials.push(StoredCredential { app: id.app, name, tenant, user, state });
    }
    Ok(credentials)
}

/// Seals anew what an old secret opens. A value that is written meanwhile wins.
pub(super) async fn reseal(secrets: &Secrets) -> Result<()> {
    for (id, secret) in secrets.all().await? {
        let Some(secret) = secret.filter(|it| it.has_old_key) else { continue };
        // The replica that is refreshing it may have only the old secret, and could then not save the new tokens.
        if !grant(&id, &secret).is_some_and(|grant| grant.is_being_refreshed()) {
            secrets.compare_and_swap(&id, Some(&secret), &secret.value).await?;
        }
    }
    Ok(())
}

/// Removes what no secret opens, and counts the credentials among it.
pub(super) async fn purge_locked(secrets: &Secrets, by: &Actor) -> Result<usize> {
    let mut removed = 0;
    for (SecretId { app, owner, name }, _) in secrets.all().await?.into_iter().filter(|(_, it)| it.is_none())
    {
        let records = Records { secrets: secrets.clone(), app };
        match RecordKind::from_name(&name) {
            Some(kind) if kind.is_credential() => {
                removed += usize::from(records.remove_credential(&owner, kind, by).await?)
            }
            Some(kind) => drop(records.delete(&owner, kind).await?),
            None => {}
        }
    }
    Ok(removed)
}

fn grant(id: &SecretId, secret: &Secret) -> Option<Grant> {
    let is_grant = RecordKind::from_name(&id.name) == Some(RecordKind::Grant);
    is_grant.then(|| serde_json::from_str(secret.value.expose_secret()).ok())?
}
