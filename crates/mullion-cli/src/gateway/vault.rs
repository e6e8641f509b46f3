//! Opening the vault of stored credentials with the config's secrets.

use std::path::Path;

use mullion::store::{self, Store};
use mullion_upstream::credentials::{self, Vault};
use secrecy::SecretString;
use url::Url;

use crate::address::Address;
use crate::args::GlobalArgs;
use crate::config::ServerConfig;
use crate::failure::Outcome;
use crate::output::count;

/// `None` on PostgreSQL with no secret. `root` is the address that this process serves, if it does.
pub(crate) async fn open(
    store: &Store,
    server: &ServerConfig,
    global: &GlobalArgs,
    root: Option<&Url>,
) -> Outcome<Option<Vault>> {
    let secret: Option<SecretString> = server.secret.as_ref().map(Into::into);
    let old_secrets: Vec<SecretString> = server.old_secrets.iter().map(Into::into).collect();
    let vault = match Vault::open(store, secret.as_ref(), &old_secrets).await {
        Err(credentials::Error::Store(store::Error::SecretRequired)) => return Ok(None),
        opened => opened?,
    };
    vault.set_command_options(options_naming_config(global)?);
    vault.set_issuer(root.unwrap_or(&Address::new(server, server.address())?.root));
    Ok(Some(vault))
}

/// A command in advice is run from another folder than the one that a client has started Mullion in.
fn options_naming_config(global: &GlobalArgs) -> Outcome<Vec<String>> {
    let (option, path) = match &global.servers {
        Some(list) => ("--servers", list),
        None if global.config == Path::new("mullion.toml") => return Ok(Vec::new()),
        None => ("-c", &global.config),
    };
    Ok(vec![option.to_owned(), std::path::absolute(path)?.to_string_lossy().into_owned()])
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
