//! `mullion login`, `mullion logout` and `mullion secret`.

use std::io::{self, IsTerminal, Read};

use mullion::Caller;
use mullion::access::{Slug, Tenant};
use mullion::store::Actor;
use mullion_upstream::credentials::{self, CredentialState, StoredCredential, Vault};
use secrecy::SecretString;
use serde::Serialize;

use crate::address::Address;
use crate::args::{Account, CallerArgs, Login, NamedSecret, SecretCommand, SurfaceArgs};
use crate::config::{AppConfig, AppKind, Config, GrantType, NEEDS_SERVER_SECRET, OAuthConfig, Per, UsedBy};
use crate::failure::{Failure, Outcome};
use crate::gateway::{Gateway, Prepared, Program, Start, os_user};
use crate::output::{self, Table, count, listed, say, tell};

/// Well above the longest secret, so that the vault is what refuses one that is too long.
const MAX_INPUT_BYTES: u64 = 1 << 20;

/// Whose credential a command changes.
#[derive(Serialize)]
struct CredentialOwner<'a> {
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
    owner: CredentialOwner<'a>,
    json: bool,
}

pub(crate) fn login(Login { account, issuer }: &Login, program: Program) -> Outcome {
    let mut prepared = prepare_login(program, &account.app)?;
    let (app, config) = (&account.app, &mut prepared.loaded.config);
    let oauth = login_table(config, app)?;
    let (per, public_url) = (oauth.per(), Address::new(&config.server, config.server.address())?.root);
    if let (Some(_), Some(AppConfig { kind: AppKind::Remote(remote, _), .. })) =
        (issuer, config.apps.get_mut(app.as_str()))
    {
        remote.oauth = Some(Box::new(OAuthConfig { issuer: issuer.clone(), ..oauth }));
    }
    let public_url = config.server.public_url.is_some().then_some(public_url);
    change(prepared, account, per, Intent::Set, async |target| {
        // The running server has the client ID metadata document.
        if let Some(url) = public_url {
            target.vault.set_public_url(url);
        }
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
    let prepared = prepare_login(program, &account.app)?;
    let (app, per) = (&account.app, login_table(&prepared.loaded.config, &account.app)?.per());
    change(prepared, account, per, Intent::Remove, async |target| {
        match target.vault.logout(app, target.whose, &target.by).await {
            Ok(true) => {}
            Ok(false) => return Err(Failure::failed(format!("there is no login to {app} {}", target.owner))),
            Err(error @ credentials::Error::NotRevoked(_)) => {
                tell(format!("warning: {error}\nhelp: end the login in your account at the provider"));
            }
            Err(error) => return Err(error.into()),
        }
        target.report(&format!("Logged out of {app}"))
    })
}

/// A login goes to the app's server, so it uses the app's variables.
fn prepare_login(program: Program, app: &Slug) -> Outcome<Prepared> {
    let prepared = program.prepare(&SurfaceArgs::default())?;
    prepared.loaded.require(|used_by| *used_by == UsedBy::App(app.to_string()))?;
    Ok(prepared)
}

pub(crate) fn secret(command: &SecretCommand, program: Program) -> Outcome {
    match command {
        SecretCommand::Set(named) => change_secret(named, Intent::Set, program),
        SecretCommand::Remove(named) => change_secret(named, Intent::Remove, program),
        SecretCommand::List { app, user, tenant } => {
            program.prepare(&SurfaceArgs::default())?.resealing().run(Start::None, async |gateway| {
                let mut credentials = vault(gateway)?.list().await?;
                credentials.retain(|it| {
                    app.as_ref().is_none_or(|app| *app == it.app)
                        && (user.is_none() || *user == it.user)
                        && (tenant.is_none() || *tenant == it.tenant)
                });
                list(gateway.json, &credentials)
            })
        }
        SecretCommand::Purge { yes } => program.run(Start::None, async |gateway| purge(gateway, *yes).await),
    }
}

fn change_secret(NamedSecret { account, name }: &NamedSecret, intent: Intent, program: Program) -> Outcome {
    let (app, prepared) = (&account.app, program.prepare(&SurfaceArgs::default())?);
    let per = secret_per(&prepared.loaded.config, app, name)?;
    let value = (intent == Intent::Set).then(|| read_value(app, name)).transpose()?;
    change(prepared, account, per, intent, async |target| {
        let Target { vault, whose, by, owner, .. } = &target;
        if let Some(value) = value {
            vault.set_secret(app, name, whose, &value, by).await?;
            target.report(&format!("Set {name} of {app}"))
        } else if vault.remove_secret(app, name, whose, by).await? {
            target.report(&format!("Removed {name} of {app}"))
        } else {
            Err(Failure::failed(format!("{name} of {app} is not set {owner}")))
        }
    })
}

fn list(as_json: bool, credentials: &[StoredCredential]) -> Outcome {
    if as_json {
        return output::json(credentials);
    }
    let mut table = Table::new(["APP", "CREDENTIAL", "TENANT", "USER", "STATE"]);
    for StoredCredential { app, name, tenant, user, state, .. } in credentials {
        table.row([
            app.to_string(),
            name.clone().unwrap_or_else(|| "(login)".to_owned()),
            tenant.as_ref().map_or_else(|| "(all)".to_owned(), ToString::to_string),
            user.as_ref().map_or_else(|| "(all)".to_owned(), ToString::to_string),
            state.to_string(),
        ]);
    }
    table.say_or("The store has no such secret or login.")?;
    if credentials.iter().any(|it| it.state == CredentialState::Locked) {
        tell(
            "note: what is locked was sealed under another server secret. Put that back as `secret` in [server], or add \
             it to `old_secrets`. If it is lost, `mullion secret purge` forgets what it sealed.",
        );
    }
    Ok(())
}

async fn purge(gateway: &Gateway, is_confirmed: bool) -> Outcome {
    #[derive(Serialize)]
    struct Purged {
        removed: usize,
    }
    let vault = vault(gateway)?;
    let locked = vault.locked().await?;
    if locked > 0 && !is_confirmed {
        return Err(Failure::failed(format!(
            "this would forget {} for good, which the right `secret` or `old_secrets` would still open\n\
             help: if that secret is lost, add --yes",
            count(locked, "locked credential")
        )));
    }
    let removed = vault.purge_locked(&operator()).await?;
    if is_confirmed {
        gateway.reset_secret().await?;
    }
    output::report(
        gateway.json,
        &Purged { removed },
        format!("Removed {}.", count(removed, "locked credential")),
    )
}

pub(super) fn vault(gateway: &Gateway) -> Outcome<&Vault> {
    gateway.loaded.require(|used_by| matches!(used_by, UsedBy::Secret | UsedBy::AnyApp))?;
    gateway.vault.as_ref().ok_or_else(|| Failure::usage(NEEDS_SERVER_SECRET))
}

pub(super) fn operator() -> Actor {
    let actor = Actor::new("operator", "cli");
    if let Some(name) = os_user() { actor.os_user(name) } else { actor }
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
        if intent != Intent::Remove {
            super::principals::note_if_unknown_tenant(gateway, account.tenant.as_ref()).await?;
        }
        let owner = CredentialOwner {
            app: &account.app,
            user: (per == Per::User).then(|| whose.user()),
            tenant: (per != Per::App).then(|| whose.tenant_id()),
        };
        work(Target { vault: vault(gateway)?, whose, by: operator(), owner, json: gateway.json }).await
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

fn login_table(config: &Config, app: &Slug) -> Outcome<OAuthConfig> {
    let table = table(config, app)?;
    let login = table.login().filter(|oauth| oauth.grant == GrantType::AuthorizationCode);
    login.ok_or_else(|| match table.remote() {
        Some(remote) if remote.oauth.is_some() => {
            Failure::failed(format!("the `grant` of `{app}` needs no login"))
        }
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
        output::report(self.json, &self.owner, format!("{done} {}.", self.owner))
    }
}

impl std::fmt::Display for CredentialOwner<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.user, self.tenant) {
            (Some(user), Some(tenant)) => write!(f, "for {user} in tenant {tenant}"),
            (None, Some(tenant)) => write!(f, "for tenant {tenant}"),
            (_, None) => f.write_str("for all callers"),
        }
    }
}
