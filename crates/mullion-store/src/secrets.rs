//! Upstream credentials, encrypted, and the server's own secret.

use std::fmt;
use std::path::Path;

use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use mullion_access::{Principal, Slug, Tenant};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest as _, Sha256};

use crate::key::random;
use crate::values::StoredValue;
use crate::{AuditRecord, Error, Location, Result, Store, private_file};

const NONCE_BYTES: usize = 24;

/// Whose a secret is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    /// Every caller's.
    Shared,
    /// One tenant's.
    Tenant(Tenant),
    /// One user's, within one tenant.
    User(Tenant, Principal),
}

/// What a secret is stored under.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SecretId {
    /// The app that uses it.
    pub app: Slug,
    /// Whose it is.
    pub owner: Owner,
    /// Which of the owner's secrets it is.
    pub name: String,
}

/// A secret as it was read.
#[derive(Clone, Debug)]
pub struct Secret {
    /// Its text.
    pub value: SecretString,
    /// Differs for every write, even of the same text.
    sealed: Vec<u8>,
}

/// The store's secrets, under one key.
#[derive(Clone)]
pub struct Secrets {
    store: Store,
    cipher: XChaCha20Poly1305,
}

impl Store {
    /// The secrets that `key` opens. It is not stretched, so it must be long and random.
    #[doc(hidden)]
    pub fn secrets(&self, key: &SecretString) -> Secrets {
        let key = Sha256::new_with_prefix("mullion stored secrets\0").chain_update(key.expose_secret());
        Secrets { store: self.clone(), cipher: XChaCha20Poly1305::new(&key.finalize()) }
    }

    /// A random secret for a server that was given none, made on first use.
    ///
    /// It is kept in `PATH.secret` beside a SQLite store, so that a copy of the database reveals nothing.
    /// On PostgreSQL this is [`Error::SecretRequired`].
    pub async fn server_secret(&self) -> Result<SecretString> {
        let make = || async {
            let fresh = hex::encode(random::<32>()?);
            match self.location() {
                Location::Memory => Ok(fresh.into()),
                Location::Postgres(_) => Err(Error::SecretRequired),
                Location::Sqlite(path) => {
                    let path = path.with_added_extension("secret");
                    private_file::blocking(move || keep_first(&path, &fresh)).await
                }
            }
        };
        self.0.server_secret.get_or_try_init(make).await.cloned()
    }
}

fn keep_first(path: &Path, fresh: &str) -> Result<SecretString> {
    private_file::create_if_missing(path, fresh.as_bytes())?;
    let text = std::fs::read_to_string(path).map_err(|cause| Error::file(path, cause))?;
    match text.trim_start_matches('\u{feff}').trim() {
        short if short.len() < 32 => {
            Err(Error::corrupt(format!("the secret in {} is cut short", path.display())))
        }
        secret => Ok(secret.into()),
    }
}

impl Secrets {
    /// Reads a secret.
    pub async fn get(&self, id: &SecretId) -> Result<Option<Secret>> {
        let cell = self.cell(id);
        let Some(sealed) = cell.get().await? else { return Ok(None) };
        let value = self.open(&cell, &sealed).ok_or_else(|| Error::Undecryptable(id.app.clone()))?;
        Ok(Some(Secret { value, sealed }))
    }

    /// Sets a secret.
    pub async fn put(&self, id: &SecretId, value: &SecretString) -> Result<()> {
        let cell = self.cell(id);
        cell.put(&self.seal(&cell, value)?).await
    }

    /// Sets a secret, and appends `record` to the audit log in the same transaction.
    pub async fn put_recorded(&self, id: &SecretId, value: &SecretString, record: AuditRecord) -> Result<()> {
        let cell = self.cell(id);
        cell.set_recorded(Some(&self.seal(&cell, value)?), record).await.map(drop)
    }

    /// Sets a secret only if nobody has written it since `seen` was read, and says whether it did.
    /// `None` expects no secret.
    pub async fn compare_and_swap(
        &self,
        id: &SecretId,
        seen: Option<&Secret>,
        new: &SecretString,
    ) -> Result<bool> {
        let cell = self.cell(id);
        cell.compare_and_swap(seen.map(|seen| seen.sealed.as_slice()), Some(&self.seal(&cell, new)?)).await
    }

    /// Removes a secret, and says whether it was there.
    pub async fn delete(&self, id: &SecretId) -> Result<bool> {
        self.cell(id).delete().await
    }

    /// Removes a secret, and says whether it was there. If it was, `record` commits with the removal.
    pub async fn delete_recorded(&self, id: &SecretId, record: AuditRecord) -> Result<bool> {
        self.cell(id).set_recorded(None, record).await
    }

    fn cell<'a>(&'a self, id: &'a SecretId) -> StoredValue<'a> {
        let (tenant, collection) = match &id.owner {
            Owner::Shared => ("", ""),
            Owner::Tenant(tenant) => (tenant.as_str(), ""),
            Owner::User(tenant, user) => (tenant.as_str(), user.as_str()),
        };
        StoredValue {
            db: self.store.db(),
            space: "secret",
            tenant,
            app: id.app.as_str(),
            collection,
            key: &id.name,
        }
    }

    fn seal(&self, cell: &StoredValue<'_>, value: &SecretString) -> Result<Vec<u8>> {
        let nonce = random::<NONCE_BYTES>()?;
        let payload = Payload { msg: value.expose_secret().as_bytes(), aad: &place(cell) };
        Ok([nonce.as_slice(), &self.cipher.encrypt(&nonce.into(), payload).map_err(Error::other)?].concat())
    }

    fn open(&self, cell: &StoredValue<'_>, sealed: &[u8]) -> Option<SecretString> {
        let (nonce, msg) = sealed.split_first_chunk::<NONCE_BYTES>()?;
        let text = self.cipher.decrypt(nonce.into(), Payload { msg, aad: &place(cell) }).ok()?;
        String::from_utf8(text).ok().map(Into::into)
    }
}

/// Sealed with the value, so that one moved to another's row does not open. Only the last part can hold a NUL.
fn place(cell: &StoredValue<'_>) -> Vec<u8> {
    [cell.tenant, cell.app, cell.collection, cell.key].join("\0").into_bytes()
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secrets").field("store", &self.store).finish_non_exhaustive()
    }
}
