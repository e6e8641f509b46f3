//! Which secret the replicas of a store share, as a digest that does not reveal it.

use secrecy::{ExposeSecret, SecretString};

use crate::values::StoredValue;
use crate::{Digest, Result, Store};

impl Store {
    /// Whether `secret` is the one that the store's replicas share. It becomes that if there is none yet, or if it
    /// `replaces` the one that is. Having no secret is right only while no replica has one.
    #[doc(hidden)]
    pub async fn claim_secret(
        &self,
        secret: Option<&SecretString>,
        replaces: &[SecretString],
    ) -> Result<bool> {
        let (row, own) = (self.secret_fingerprint(), secret.map(fingerprint));
        loop {
            let stored = row.get().await?;
            let is_free = stored.as_ref().is_none_or(|it| replaces.iter().any(|old| fingerprint(old) == *it));
            if stored == own || own.is_none() || !is_free {
                return Ok(stored == own);
            }
            if row.compare_and_swap(stored.as_deref(), own.as_deref()).await? {
                return Ok(true);
            }
        }
    }

    /// Makes `secret` the one that replicas must have, for when the earlier one is lost.
    #[doc(hidden)]
    pub async fn reset_secret(&self, secret: &SecretString) -> Result<()> {
        self.secret_fingerprint().put(&fingerprint(secret)).await
    }

    fn secret_fingerprint(&self) -> StoredValue<'_> {
        StoredValue { db: self.db(), space: "server", tenant: "", app: "", collection: "", key: "secret" }
    }
}

fn fingerprint(secret: &SecretString) -> Vec<u8> {
    Digest::of(format!("mullion secret fingerprint\0{}", secret.expose_secret())).0.into()
}
