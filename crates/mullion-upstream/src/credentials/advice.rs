//! What to tell a caller or an operator about a credential that is missing.

use mullion::Caller;
use mullion_store::Owner;

use super::app::AttachedApp;
use super::link::Link;
use super::per::Per;

/// The first credential that a caller has not given.
pub(super) struct MissingCredential<'a> {
    pub per: Per,
    /// `None` for the login.
    pub secret: Option<&'a str>,
}

pub(super) fn for_caller(app: &AttachedApp, missing: &MissingCredential<'_>, caller: &Caller) -> String {
    let step = next_step(app, missing.secret, &missing.per.owner(caller));
    match missing.per {
        Per::User => format!("the user has not connected an account. {step}"),
        _ => format!("the tenant `{}` has no credential for it. {step}", caller.tenant()),
    }
}

pub(super) fn for_listing(app: &AttachedApp) -> String {
    let secrets = app.needs.secrets.iter().map(|(name, secret)| (Some(name.as_str()), secret.per));
    let commands: Vec<_> = secrets
        .chain(app.needs.oauth.as_ref().map(|oauth| (None, oauth.per)))
        .map(|(secret, per)| command(app, secret, (per == Per::User).then_some("USER"), None))
        .collect();
    format!("its tools cannot be listed until an operator runs {}", commands.join(" and "))
}

pub(super) fn after_unauthorized(app: &AttachedApp) -> String {
    format!("it answered HTTP 401. If it uses OAuth, run {}", command(app, None, None, None))
}

/// `were_asked_for` keeps a model from sending its user round the same login again and again.
pub(super) fn after_insufficient_scope(
    app: &AttachedApp,
    owner: &Owner,
    scopes: &[String],
    were_asked_for: bool,
) -> String {
    let refusal = "it answered HTTP 403 (insufficient_scope)";
    match scopes.join(" ") {
        scopes if scopes.is_empty() => {
            format!("{refusal}, and named no scope. An operator can add to the app's `scopes`")
        }
        scopes if were_asked_for => format!(
            "{refusal}: it needs `{scopes}`, which the login asked for and was not given. Logging in again helps only once \
             the account may have that"
        ),
        scopes => {
            format!("{refusal}: it needs a login with the scope `{scopes}`. {}", next_step(app, None, owner))
        }
    }
}

/// How `owner` gives the secret of this name or, with none, logs in.
fn next_step(app: &AttachedApp, secret: Option<&str>, owner: &Owner) -> String {
    match owner {
        Owner::User(tenant, user) => {
            let caller = Caller::new(user.clone()).in_tenant(tenant.clone());
            match app.links.url(&Link::new(app.slug(), &caller)) {
                Some(link) => format!("Ask the user to open {link} in a browser, and then call again"),
                None => {
                    let command = command(app, secret, Some(user.as_str()), Some(tenant.as_str()));
                    format!("Ask the user to run {command}, and then call again")
                }
            }
        }
        Owner::Tenant(tenant) => {
            format!("An operator can run {}", command(app, secret, None, Some(tenant.as_str())))
        }
        Owner::Shared => format!("An operator can run {}", command(app, secret, None, None)),
    }
}

fn command(app: &AttachedApp, secret: Option<&str>, user: Option<&str>, tenant: Option<&str>) -> String {
    let mut words = match secret {
        Some(name) => vec!["mullion", "secret", "set", app.slug().as_str(), name],
        None => vec!["mullion", "login", app.slug().as_str()],
    };
    words.extend(user.into_iter().flat_map(|user| ["--as", user]));
    words.extend(tenant.into_iter().flat_map(|tenant| ["--tenant", tenant]));
    let options = app.command_options.lock();
    words.extend(options.iter().map(String::as_str));
    format!("`{}`", shlex::try_join(words).unwrap_or_default())
}
