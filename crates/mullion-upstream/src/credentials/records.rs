//! One app's encrypted records in the store.

use mullion::access::Slug;
use mullion_store::{self as store, Actor, AuditKind, AuditRecord, Owner, SecretId, Secrets, Verdict};
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{Error, Result};

/// What one owner can have stored for an app.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RecordKind<'a> {
    Secret(&'a str),
    Grant,
    /// The latest login that was begun by a link.
    PendingLogin,
    /// What the upstream has said that the next login needs.
    LoginHints,
    /// The digest of the secrets that the upstream has refused.
    Refusal,
    /// Whose credentials list the tools.
    ListingAccount,
    /// The gateway's own, which no command on credentials lists or purges.
    SigningKeys,
}

impl<'a> RecordKind<'a> {
    /// `None` for a record that other code keeps in the store.
    pub fn from_name(name: &'a str) -> Option<Self> {
        let all = [Self::Grant, Self::PendingLogin, Self::LoginHints, Self::Refusal, Self::ListingAccount];
        if name.contains(':') {
            all.into_iter().find(|kind| kind.name() == name)
        } else {
            Some(Self::Secret(name))
        }
    }

    /// No secret's name has a colon.
    fn name(self) -> &'a str {
        match self {
            Self::Secret(name) => name,
            Self::Grant => "oauth:grant",
            Self::PendingLogin => "oauth:attempt",
            Self::LoginHints => "oauth:hints",
            Self::Refusal => "secret:refusal",
            Self::ListingAccount => "app:lister",
            Self::SigningKeys => "identity:keys",
        }
    }

    pub fn is_credential(self) -> bool {
        matches!(self, Self::Secret(_) | Self::Grant)
    }
}

/// A record, and what is needed to replace just that version of it.
pub(super) struct Versioned<T> {
    pub value: T,
    pub version: store::Secret,
}

pub(super) struct Records {
    pub secrets: Secrets,
    pub app: Slug,
}

pub(super) fn encode(value: &impl Serialize) -> SecretString {
    mullion_wire::to_json(value).get().into()
}

impl Records {
    /// One that the server's secret does not open is [`Error::Locked`], unless nothing is lost by making it again.
    pub async fn read_versioned<T: DeserializeOwned>(
        &self,
        owner: &Owner,
        kind: RecordKind<'_>,
    ) -> Result<Option<Versioned<T>>> {
        let Some(version) = self.get(owner, kind).await? else { return Ok(None) };
        let value = serde_json::from_str(version.value.expose_secret()).ok();
        Ok(value.map(|value| Versioned { value, version }))
    }

    pub async fn read<T: DeserializeOwned>(&self, owner: &Owner, kind: RecordKind<'_>) -> Result<Option<T>> {
        Ok(self.read_versioned(owner, kind).await?.map(|it| it.value))
    }

    pub async fn exists(&self, owner: &Owner, kind: RecordKind<'_>) -> Result<bool> {
        Ok(self.get(owner, kind).await?.is_some())
    }

    /// Stores a credential, with an audit record. One that is locked is not overwritten.
    pub async fn set_credential(
        &self,
        owner: &Owner,
        kind: RecordKind<'_>,
        value: &(impl Serialize + Sync),
        by: &Actor,
    ) -> Result<()> {
        self.get(owner, kind).await?;
        self.put_audited(owner, kind, value, self.audit_record("credential.set", owner, kind.name(), by))
            .await
    }

    /// Removes a credential, with an audit record, and says whether it was there.
    pub async fn remove_credential(&self, owner: &Owner, kind: RecordKind<'_>, by: &Actor) -> Result<bool> {
        let record = self.audit_record("credential.remove", owner, kind.name(), by);
        Ok(self.secrets.delete_recorded(&self.id(owner, kind), record).await?)
    }

    pub async fn put(
        &self,
        owner: &Owner,
        kind: RecordKind<'_>,
        value: &(impl Serialize + Sync),
    ) -> Result<()> {
        Ok(self.secrets.put(&self.id(owner, kind), &encode(value)).await?)
    }

    pub async fn put_audited(
        &self,
        owner: &Owner,
        kind: RecordKind<'_>,
        value: &(impl Serialize + Sync),
        record: AuditRecord,
    ) -> Result<()> {
        Ok(self.secrets.put_recorded(&self.id(owner, kind), &encode(value), record).await?)
    }

    /// Writes only if there is no such record.
    pub async fn create(
        &self,
        owner: &Owner,
        kind: RecordKind<'_>,
        value: &(impl Serialize + Sync),
    ) -> Result<()> {
        self.secrets.compare_and_swap(&self.id(owner, kind), None, &encode(value)).await?;
        Ok(())
    }

    /// Writes only if nobody has since `version` was read, and says whether it did.
    pub async fn replace(
        &self,
        owner: &Owner,
        kind: RecordKind<'_>,
        version: &store::Secret,
        value: &(impl Serialize + Sync),
    ) -> Result<bool> {
        Ok(self.secrets.compare_and_swap(&self.id(owner, kind), Some(version), &encode(value)).await?)
    }

    pub async fn delete(&self, owner: &Owner, kind: RecordKind<'_>) -> Result<bool> {
        Ok(self.secrets.delete(&self.id(owner, kind)).await?)
    }

    pub async fn has_locked_credentials(&self) -> Result<bool> {
        let is_credential =
            |id: &SecretId| RecordKind::from_name(&id.name).is_some_and(RecordKind::is_credential);
        Ok(self
            .secrets
            .all()
            .await?
            .iter()
            .any(|(id, it)| it.is_none() && id.app == self.app && is_credential(id)))
    }

    pub fn audit_record(&self, action: &str, owner: &Owner, what: &str, by: &Actor) -> AuditRecord {
        let app = &self.app;
        let mut record = AuditRecord::new(AuditKind::Change, by.clone(), action, Verdict::Allowed);
        (record.tenant, record.reason) = match owner.clone() {
            Owner::Shared => (None, format!("{what} of {app}")),
            Owner::Tenant(tenant) => (Some(tenant), format!("{what} of {app}")),
            Owner::User(tenant, user) => (Some(tenant), format!("{what} of {app}, for {user}")),
        };
        record
    }

    async fn get(&self, owner: &Owner, kind: RecordKind<'_>) -> Result<Option<store::Secret>> {
        match (self.secrets.get(&self.id(owner, kind)).await, kind) {
            (
                Err(store::Error::Undecryptable(_)),
                RecordKind::PendingLogin | RecordKind::LoginHints | RecordKind::Refusal,
            ) => Ok(None),
            (Err(store::Error::Undecryptable(_)), _) => Err(Error::Locked(self.app.clone())),
            (found, _) => Ok(found?),
        }
    }

    fn id(&self, owner: &Owner, kind: RecordKind<'_>) -> SecretId {
        SecretId { app: self.app.clone(), owner: owner.clone(), name: kind.name().to_owned() }
    }
}
