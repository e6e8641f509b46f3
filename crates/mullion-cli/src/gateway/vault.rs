//! Opening the vault of stored credentials with the config's secrets.

use mullion::store::{self, Store};
use mullion_upstream::credentials::{self, Vault};
use secrecy::SecretString;

use crate::config::ServerConfig;
use crate::failure::Outcome;
use crate::output::count;

/// `None` on PostgreSQL with no secret.
pub(super) async fn open(store: &Store, server: &ServerConfig) -> Outcome<Option<Vault>> {
    let secret: Option<SecretString> = server.secret.as_ref().map(Into::into);
    let old_secrets: Vec<SecretString> = server.old_secrets.iter().map(Into::into).collect();
    match Vault::open(store, secret.as_ref(), &old_secrets).await {
        Err(credentials::Error::Store(store::Error::SecretRequired)) => Ok(None),
        opened => Ok(Some(opened?)),
    }
}

/// What to tell an operator, if any credential is locked.
pub(crate) async fn locked_credentials(vault: Option<&Vault>) -> Outcome<Option<String>> {
    let Some(vault) = vault else { return Ok(None) };
    Ok(match vault.locked().await? {
        0 => None,
        locked => Some(format!(
            "locked: {}, sealed under another server secret. Nothing is lost: put that secret back as `secret` in \
             [server], or add it to `old_secrets`. `mullion secret list` shows which",
            count(locked, "stored credential")
        )),
    })
}
