//! `mullion key`.

use std::time::Duration;

use jiff::Timestamp;
use mullion::KeyInfo;
use secrecy::ExposeSecret;
use serde::Serialize;

use super::principals::note_if_unknown;
use crate::args::{KeyCommand, NewKey};
use crate::failure::{Failure, Outcome};
use crate::gateway::{Gateway, Program, Start};
use crate::output::{self, Table, listed, tell};
use crate::source::KeyPath;

/// A running server polls a SQLite store every 100 ms. Waiting for that lets a script use a new key at once.
const SERVER_POLL_WAIT: Duration = Duration::from_millis(200);

#[derive(Serialize)]
struct CreatedKey<'a> {
    key: &'a str,
    #[serde(flatten)]
    info: &'a KeyInfo,
}

pub(crate) fn run(command: KeyCommand, program: Program) -> Outcome {
    match command {
        KeyCommand::List { user, within } => program.run_on_store(async |gateway| {
            let mut keys = gateway.admin(within.tenant.as_ref())?.keys().await?;
            keys.retain(|key| user.as_ref().is_none_or(|user| user == key.user.as_str()));
            keys.sort_by_key(|key| key.created);
            list(gateway, &keys)
        }),
        KeyCommand::Create(new) => program.run(Start::None, async |gateway| create(gateway, new).await),
        KeyCommand::Revoke { id } => program.run_on_store(async |gateway| revoke(gateway, &id).await),
    }
}

fn list(gateway: &Gateway, keys: &[KeyInfo]) -> Outcome {
    if gateway.json {
        return output::json(&keys);
    }
    let mut table =
        Table::new(["ID", "USER", "TENANTS", "CREATED (UTC)", "LAST USED", "EXPIRES", "DELEGATED", "LABEL"]);
    for key in keys {
        let expires = if key.expires.is_some_and(|expires| expires <= Timestamp::now()) {
            Some("expired".to_owned())
        } else {
            key.expires.map(output::time)
        };
        table.row([
            key.id.clone(),
            key.user.to_string(),
            listed([&key.tenant].into_iter().chain(&key.tenants)),
            output::time(key.created),
            key.last_used.map_or_else(|| "never".to_owned(), output::time),
            expires.unwrap_or_else(|| "never".to_owned()),
            (if key.delegated { "yes" } else { "no" }).to_owned(),
            key.label.clone(),
        ]);
    }
    table.say_or("The store has no such key. Those of the config are not listed.")
}

async fn create(gateway: &Gateway, NewKey { user, tenant, tenants, label, expires }: NewKey) -> Outcome {
    if mullion_oidc::issuer_of(user.as_str()).is_some() {
        return Err(Failure::usage(
            "an id of this shape is of an issuer's user, who signs in there and has no key",
        ));
    }
    note_if_unknown(gateway, &user).await?;
    let mut new = mullion::NewKey::new(user);
    new.label = label;
    new.other_tenants.extend(tenants);
    new.expires = expires.map(|span| Timestamp::now().checked_add(span.0)).transpose()?;
    let (key, secret) = gateway.admin(tenant.as_ref())?.create_key(new).await?;
    tokio::time::sleep(SERVER_POLL_WAIT).await;

    // The secret stands alone on standard output, so that a script can take it.
    let secret = secret.expose_secret();
    if !gateway.json {
        tell(format!(
            "The key with the id {} is for {} in tenant {}. It is shown this once:",
            key.id, key.user, key.tenant
        ));
    }
    output::report(gateway.json, &CreatedKey { key: secret, info: &key }, secret)
}

async fn revoke(gateway: &Gateway, name: &str) -> Outcome {
    let admin = gateway.admin(None)?;
    let mut keys = admin.keys().await?;
    keys.retain(|key| key.id == name || key.user.as_str() == name || key.has_secret(name));
    for key in &keys {
        admin.revoke_key(&key.id).await?;
    }
    if !keys.is_empty() {
        let lines: Vec<_> =
            keys.iter().map(|key| format!("Revoked the key {} of {}.", key.id, key.user)).collect();
        output::report(gateway.json, &keys, lines.join("\n"))?;
    }
    if gateway.loaded.config.users.get(name).is_some_and(|user| user.key_digest().is_some()) {
        return Err(Failure::failed(format!(
            "{name} still has the key at {}, and commands do not change that file\n\
             help: edit it, or override it with `mullion rule add --deny --who {name}`",
            gateway.loaded.source.position(&KeyPath::of("users").join(name))
        )));
    }
    // What was given is not repeated, since it may be a secret.
    if gateway.loaded.is_partial && keys.iter().any(|key| key.user.as_str() == name) {
        return Err(Failure::failed(
            "the config may declare a key too, which works until the file is mended without it",
        ));
    }
    if keys.is_empty() {
        Err(Failure::failed("the store has no such key; see `mullion key list`"))
    } else {
        Ok(())
    }
}
