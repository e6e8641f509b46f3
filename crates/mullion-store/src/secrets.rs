//! Upstream credentials, encrypted, and the server's own secret.

use std::fmt;
use std::path::Path;

use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use mullion_access::{Principal, Slug, Tenant};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest as _, Sha256};

use crate::db::Arg;
use crate::key::random;
use crate::values::StoredValue;
use crate::{AuditRecord, Error, Location, Result, Store, private_file};

const NONCE_BYTES: usize = 24;
const SPACE: &str = "secret";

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
    /// Whether it took one of the old keys to open it.
    pub has_old_key: bool,
    /// Differs for every write, even of the same text.
    sealed: Vec<u8>,
}

/// The store's secrets. One key seals them, and older keys may open them too.
#[derive(Clone)]
pub struct Secrets {
    store: Store,
    cipher: XChaCha20Poly1305,
    old_ciphers: Vec<XChaCha20Poly1305>,
}

impl Store {
    /// The secrets that `key` opens. It is not stretched, so it must be long and random.
    #[doc(hidden)]
    pub fn secrets(&self, key: &SecretString) -> Secrets {
        Secrets { store: self.clone(), cipher: cipher(key), old_ciphers: Vec::new() }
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
                    let create_and_read = move || {
                        private_file::create_if_missing(&path, fresh.as_bytes())?;
                        read_secret(&path)
                    };
                    private_file::blocking(create_and_read).await
                }
            }
        };
        self.0.server_secret.get_or_try_init(make).await.cloned()
    }

    /// The secret that [`Self::server_secret`] has made, if there is one and it can be read.
    #[doc(hidden)]
    pub async fn existing_server_secret(&self) -> Option<SecretString> {
        let Location::Sqlite(path) = self.location() else { return self.0.server_secret.get().cloned() };
        let path = path.with_added_extension("secret");
        private_file::blocking(move || read_secret(&path)).await.ok()
    }
}

fn cipher(key: &SecretString) -> XChaCha20Poly1305 {
    let key = Sha256::new_with_prefix("mullion stored secrets\0").chain_update(key.expose_secret());
    XChaCha20Poly1305::new(&key.finalize())
}

fn read_secret(path: &Path) -> Result<SecretString> {
    let text = std::fs::read_to_string(path).map_err(|cause| Error::file(path, cause))?;
    match text.trim_start_matches('\u{feff}').trim() {
        short if short.len() < 32 => {
            Err(Error::corrupt(format!("the secret in {} is cut short", path.display())))
        }
        secret => Ok(secret.into()),
    }
}

impl Secrets {
    /// Also opens what these keys sealed.
    #[must_use]
    pub fn with_old_keys(self, keys: &[SecretString]) -> Self {
        Self { old_ciphers: keys.iter().map(cipher).collect(), ..self }
    }

    /// Whether it was given any old key.
    pub fn has_old_keys(&self) -> bool {
        !self.old_ciphers.is_empty()
    }

    /// Reads a secret. One that no key opens is [`Error::Undecryptable`].
    pub async fn get(&self, id: &SecretId) -> Result<Option<Secret>> {
        let row = self.row(id);
        let Some(sealed) = row.get().await? else { return Ok(None) };
        self.open(&row, sealed).map(Some).ok_or_else(|| Error::Undecryptable(id.app.clone()))
    }

    /// Every secret, by app and owner. One that no key opens is `None`.
    pub async fn all(&self) -> Result<Vec<(SecretId, Option<Secret>)>> {
        let sql = "SELECT app, tenant, collection, key, value FROM mullion_cells WHERE space = $1
            ORDER BY app, tenant, collection, key";
        let mut all = Vec::new();
        for row in self.store.db().reader().all(sql, &[Arg::Text(SPACE)]).await? {
            let owner = match (row.text(1)?, row.text(2)?) {
                ("", _) => Owner::Shared,
                (tenant, "") => Owner::Tenant(tenant.parse().map_err(Error::corrupt)?),
                (tenant, user) => Owner::User(
                    tenant.parse().map_err(Error::corrupt)?,
                    user.parse().map_err(Error::corrupt)?,
                ),
            };
            let name = String::from_utf8(row.bytes(3)?).map_err(Error::corrupt)?;
            let id = SecretId { app: row.text(0)?.parse().map_err(Error::corrupt)?, owner, name };
            let secret = self.open(&self.row(&id), row.bytes(4)?);
            all.push((id, secret));
        }
        Ok(all)
    }

    /// Sets a secret.
    pub async fn put(&self, id: &SecretId, value: &SecretString) -> Result<()> {
        let row = self.row(id);
        row.put(&self.seal(&row, value)?).await
    }

    /// Sets a secret, and appends `record` to the audit log in the same transaction.
    pub async fn put_recorded(&self, id: &SecretId, value: &SecretString, record: AuditRecord) -> Result<()> {
        let row = self.row(id);
        row.set_recorded(Some(&self.seal(&row, value)?), record).await.map(drop)
    }

    /// Sets a secret only if nobody has written it since `seen` was read, and says whether it did.
    /// `None` expects no secret.
    pub async fn compare_and_swap(
        &self,
        id: &SecretId,
        seen: Option<&Secret>,
        new: &SecretString,
    ) -> Result<bool> {
        let row = self.row(id);
        row.compare_and_swap(seen.map(|seen| seen.sealed.as_slice()), Some(&self.seal(&row, new)?)).await
    }

    /// Removes a secret, and says whether it was there.
    pub async fn delete(&self, id: &SecretId) -> Result<bool> {
        self.row(id).delete().await
    }

    /// Removes a secret, and says whether it was there. If it was, `record` commits with the removal.
    pub async fn delete_recorded(&self, id: &SecretId, record: AuditRecord) -> Result<bool> {
        self.row(id).set_recorded(None, record).await
    }

    fn row<'a>(&'a self, id: &'a SecretId) -> StoredValue<'a> {
        let (tenant, collection) = match &id.owner {
            Owner::Shared => ("", ""),
            Owner::Tenant(tenant) => (tenant.as_str(), ""),
            Owner::User(tenant, user) => (tenant.as_str(), user.as_str()),
        };
        StoredValue {
            db: self.store.db(),
            space: SPACE,
            tenant,
            app: id.app.as_str(),
            collection,
            key: &id.name,
        }
    }

    fn seal(&self, row: &StoredValue<'_>, value: &SecretString) -> Result<Vec<u8>> {
        let nonce = random::<NONCE_BYTES>()?;
        let payload = Payload { msg: value.expose_secret().as_bytes(), aad: &associated_data(row) };
        Ok([nonce.as_slice(), &self.cipher.encrypt(&nonce.into(), payload).map_err(Error::other)?].concat())
    }

    fn open(&self, row: &StoredValue<'_>, sealed: Vec<u8>) -> Option<Secret> {
        let (nonce, msg) = sealed.split_first_chunk::<NONCE_BYTES>()?;
        let aad = &associated_data(row);
        let decrypt = |cipher: &XChaCha20Poly1305| cipher.decrypt(nonce.into(), Payload { msg, aad }).ok();
        let (text, has_old_key) = match decrypt(&self.cipher) {
            Some(text) => (text, false),
            None => (self.old_ciphers.iter().find_map(decrypt)?, true),
        };
        Some(Secret { value: String::from_utf8(text).ok()?.into(), has_old_key, sealed })
    }
}

/// Sealed with the value, so that one moved to another's row does not open. Only the last part can hold a NUL.
fn associated_data(row: &StoredValue<'_>) -> Vec<u8> {
    [row.tenant, row.app, row.collection, row.key].join("\0").into_bytes()
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secrets").field("store", &self.store).finish_non_exhaustive()
    }
}
