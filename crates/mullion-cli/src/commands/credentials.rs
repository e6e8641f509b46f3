//! `mullion login`, `mullion logout` and `mullion secret`.

use std::io::{self, IsTerminal, Read};

use mullion::Caller;
use mullion::access::{Slug, Tenant};
use mullion::store::Actor;
use mullion_upstream::credentials::Vault;
use secrecy::SecretString;
use serde::Serialize;

use crate::args::{Account, CallerArgs, NamedSecret, SecretCommand, SurfaceArgs};
use crate::config::{AppConfig, Config, NEEDS_SERVER_SECRET, Per};
use crate::failure::{Failure, Outcome};
use crate::gateway::{Gateway, Prepared, Program, Start, os_user};
use crate::output::{self, listed, say, tell};

/// Well above the longest secret, so that the vault is what refuses one that is too long.
const MAX_INPUT_BYTES: u64 = 1 << 20;

/// Whose credential a command changes.
#[derive(Serialize)]
struct Holder<'a> {
    app: &'a Slug,
    user: Option<&'a str>,
    tenant: Option<&'a Tenant>,
}

#[derive(Clone, Copy, PartialEq)]
enum Intent {
    Set,
    Remove,
}

/// One credential that is about to be changed.
struct Target<'a> {
    vault: &'a Vault,
    whose: &'a Caller,
    by: Actor,
    holder: Holder<'a>,
    json: bool,
}

pub(crate) fn login(account: &Account, program: Program) -> Outcome {
    let prepared = program.prepare(&SurfaceArgs::default())?;
    let (app, per) = (&account.app, login_per(&prepared.loaded.config, &account.app)?);
    change(prepared, account, per, Intent::Set, async |target| {
        let show = |page: &url::Url| {
            tell(format!("To log in to {app}, open this in a browser on this machine:"));
            // Standard output is for the one document that `--json` promises.
            if target.json || say(page).is_err() {
                tell(page);
            }
        };
        target.vault.login(app, target.whose, &target.by, show).await?;
        target.report(&format!("Logged in to {app}"))
    })
}

pub(crate) fn logout(account: &Account, program: Program) -> Outcome {
    let prepared = program.prepare(&SurfaceArgs::default())?;
    let (app, per) = (&account.app, login_per(&prepared.loaded.config, &account.app)?);
    change(prepared, account, per, Intent::Remove, async |target| {
        if !target.vault.logout(app, target.whose, &target.by).await? {
            return Err(Failure::failed(format!("there is no login to {app} {}", target.holder)));
        }
        target.report(&format!("Logged out of {app}"))
    })
}

pub(crate) fn secret(command: &SecretCommand, program: Program) -> Outcome {
    let (SecretCommand::Set(named) | SecretCommand::Remove(named)) = command;
    let NamedSecret { account: account @ Account { app, .. }, name } = named;
    let prepared = program.prepare(&SurfaceArgs::default())?;
    let per = secret_per(&prepared.loaded.config, app, name)?;
    let value = matches!(command, SecretCommand::Set(_)).then(|| read_value(app, name)).transpose()?;
    let intent = if value.is_some() { Intent::Set } else { Intent::Remove };
    change(prepared, account, per, intent, async |target| {
        let Target { vault, whose, by, holder, .. } = &target;
        if let Some(value) = value {
            vault.set_secret(app, name, whose, &value, by).await?;
            target.report(&format!("Set {name} of {app}"))
        } else if vault.remove_secret(app, name, whose, by).await? {
            target.report(&format!("Removed {name} of {app}"))
        } else {
            Err(Failure::failed(format!("{name} of {app} is not set {holder}")))
        }
    })
}

fn change(
    prepared: Prepared,
    account: &Account,
    per: Per,
    intent: Intent,
    work: impl AsyncFnOnce(Target<'_>) -> Outcome,
) -> Outcome {
    prepared.run(Start::None, async |gateway| {
        let whose = &match (whose(gateway, account, per), &account.user) {
            // What a user has stored outlives the user.
            (Err(_), Some(gone)) if intent == Intent::Remove => {
                Caller::new(gone.clone()).in_tenant(account.tenant.clone().unwrap_or_default())
            }
            (known, _) => known?,
        };
        let holder = Holder {
            app: &account.app,
            user: (per == Per::User).then(|| whose.user()),
            tenant: (per != Per::App).then(|| whose.tenant_id()),
        };
        let vault = gateway.vault.as_ref().ok_or_else(|| Failure::usage(NEEDS_SERVER_SECRET))?;
        let by = os_user().into_iter().fold(Actor::new("operator", "cli"), Actor::os_user);
        work(Target { vault, whose, by, holder, json: gateway.json }).await
    })
}

fn whose(gateway: &Gateway, Account { user, tenant, .. }: &Account, per: Per) -> Outcome<Caller> {
    if per == Per::User || user.is_some() {
        gateway.caller(
            &CallerArgs { user: user.clone(), tenant: tenant.clone(), ..CallerArgs::default() },
            "cli",
        )
    } else {
        Ok(Caller::default().in_tenant(tenant.clone().unwrap_or_default()))
    }
}

fn table<'a>(config: &'a Config, app: &Slug) -> Outcome<&'a AppConfig> {
    let unknown = || {
        Failure::failed(format!(
            "there is no app `{app}`\nhelp: the apps are: {}",
            listed(config.apps.keys())
        ))
    };
    config.apps.get(app.as_str()).ok_or_else(unknown)
}

fn login_per(config: &Config, app: &Slug) -> Outcome<Per> {
    let table = table(config, app)?;
    table.login().map(|oauth| oauth.per).ok_or_else(|| match table.remote() {
        Some(_) => Failure::failed(format!(
            "`{app}` has another credential\nhelp: to log in, add [apps.{app}.oauth]"
        )),
        None => Failure::failed(format!("`{app}` has no `url`, so there is nothing to log in to")),
    })
}

/// The name that was given is not repeated, since it may be the value.
fn secret_per(config: &Config, app: &Slug, name: &str) -> Outcome<Per> {
    let secrets = table(config, app)?.upstream().map(|upstream| &upstream.secrets);
    secrets.and_then(|secrets| secrets.get(name)).map(|secret| secret.per).ok_or_else(|| {
        let help = match listed(secrets.into_iter().flat_map(|secrets| secrets.keys())) {
            names if names.is_empty() => format!("declare it with [apps.{app}.secrets.NAME]"),
            names => format!("it has {names}"),
        };
        Failure::failed(format!("`{app}` has no secret of that name\nhelp: {help}"))
    })
}

fn read_value(app: &Slug, name: &str) -> Outcome<SecretString> {
    let value = if io::stdin().is_terminal() {
        rpassword::prompt_password(format!("{name} of {app}: "))
    } else {
        io::read_to_string(io::stdin().take(MAX_INPUT_BYTES))
    };
    value.map(Into::into).map_err(|error| Failure::failed(format!("cannot read the value: {error}")))
}

impl Target<'_> {
    fn report(&self, done: &str) -> Outcome {
        output::report(self.json, &self.holder, format!("{done} {}.", self.holder))
    }
}

impl std::fmt::Display for Holder<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.user, self.tenant) {
            (Some(user), Some(tenant)) => write!(f, "for {user} in tenant {tenant}"),
            (None, Some(tenant)) => write!(f, "for tenant {tenant}"),
            (_, None) => f.write_str("for all callers"),
        }
    }
}
