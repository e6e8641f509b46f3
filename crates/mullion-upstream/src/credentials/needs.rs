//! Which credentials an upstream needs.

use std::collections::BTreeMap;

use http::{HeaderName, HeaderValue};
use mullion::Caller;
use mullion_store::Owner;
use secrecy::SecretString;

use super::error::{Error, Result};
use crate::settings::Source;

const MAX_SECRET_BYTES: usize = 16 * 1024;

/// Whose a credential is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Per {
    /// One for all callers. Only a login can be that.
    App,
    /// One for each tenant.
    Tenant,
    /// One for each user.
    #[default]
    User,
}

impl Per {
    pub(super) fn owner(self, caller: &Caller) -> Owner {
        match self {
            Self::App => Owner::Shared,
            Self::Tenant => Owner::Tenant(caller.tenant_id().clone()),
            Self::User => Owner::User(caller.tenant_id().clone(), caller.principal().clone()),
        }
    }
}

/// The stored credentials that an upstream needs.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Needs {
    /// Its secrets, by name.
    pub secrets: BTreeMap<String, Secret>,
    /// Its login.
    pub oauth: Option<OAuth>,
}

impl Needs {
    /// Adds a secret. Its name is made of letters, digits, `_` and `-`.
    #[must_use]
    pub fn secret(mut self, name: impl Into<String>, secret: Secret) -> Self {
        self.secrets.insert(name.into(), secret);
        self
    }

    /// Sets the login.
    #[must_use]
    pub fn oauth(self, oauth: OAuth) -> Self {
        Self { oauth: Some(oauth), ..self }
    }

    /// The narrowest owner that any of them has.
    pub(super) fn per(&self) -> Per {
        let all = self.secrets.values().map(|secret| secret.per).chain(self.oauth.as_ref().map(|it| it.per));
        all.max().unwrap_or(Per::App)
    }

    pub(super) fn users_secrets(&self) -> impl Iterator<Item = &str> {
        self.secrets.iter().filter(|(_, secret)| secret.per == Per::User).map(|(name, _)| name.as_str())
    }

    pub(super) fn has_users_login(&self) -> bool {
        self.oauth.as_ref().is_some_and(|oauth| oauth.per == Per::User)
    }

    pub(super) fn check(&self, source: &Source) -> Result<()> {
        for (name, secret) in &self.secrets {
            if let Some(flaw) = secret.flaw(name, source) {
                return Err(Error::Invalid(format!("the secret `{name}` {flaw}")));
            }
        }
        let flaw = match &self.oauth {
            Some(_) if !matches!(source, Source::Url(_)) => "OAuth is for an app that has a `url`",
            Some(OAuth { client_id: None, client_secret: Some(_), .. }) => {
                "a `client_secret` needs a `client_id`"
            }
            // Else the upstream could name a server of its own, and be sent the secret.
            Some(OAuth { client_secret: Some(_), issuer: None, .. }) => {
                "a `client_secret` needs an `issuer`: the one authorization server that it may be sent to"
            }
            _ => return Ok(()),
        };
        Err(Error::Invalid(flaw.to_owned()))
    }
}

/// A secret that each tenant or user has its own of, and where it goes.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Secret {
    /// Whose it is.
    pub per: Per,
    /// The header that carries it to a URL.
    pub header: Option<String>,
    /// The variable that carries it to a command.
    pub env: Option<String>,
    /// What is put before it, such as `Bearer `.
    pub prefix: String,
}

impl Secret {
    /// A secret that is sent in a header, after `prefix`.
    pub fn header(per: Per, name: impl Into<String>, prefix: impl Into<String>) -> Self {
        Self { per, header: Some(name.into()), env: None, prefix: prefix.into() }
    }

    /// A secret that is set in a child's environment.
    pub fn env(per: Per, name: impl Into<String>) -> Self {
        Self { per, env: Some(name.into()), ..Self::default() }
    }

    fn flaw(&self, name: &str, source: &Source) -> Option<&'static str> {
        if name.is_empty() || !name.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '_' | '-')) {
            return Some("must be named with letters, digits, `_` and `-`");
        }
        if self.per == Per::App {
            return Some("must be per tenant or per user; one for all goes in `headers` or `env`");
        }
        match (source, &self.header, &self.env) {
            (Source::Url(_), Some(header), None) => {
                let is_valid =
                    HeaderName::try_from(header).is_ok() && HeaderValue::try_from(&self.prefix).is_ok();
                (!is_valid).then_some("has a `header` or `prefix` that HTTP does not allow")
            }
            (Source::Command(_), None, Some(variable)) => (variable.is_empty()
                || variable.contains(['=', '\0']))
            .then_some("has an `env` that is no variable's name"),
            _ => Some("must have a `header` if the app has a `url`, or an `env` if it has a `command`"),
        }
    }

    /// `value` without what pasting or saving it has added.
    pub(super) fn clean(&self, name: &str, value: &str) -> Result<SecretString> {
        let value = value.trim_start_matches('\u{feff}').trim();
        let flaw = if value.is_empty() {
            "is empty".to_owned()
        } else if value.len() > MAX_SECRET_BYTES {
            format!("is longer than {MAX_SECRET_BYTES} bytes")
        } else if value.contains('\0') || (self.header.is_some() && HeaderValue::try_from(value).is_err()) {
            "has a line break or another control character".to_owned()
        } else {
            return Ok(value.into());
        };
        Err(Error::Invalid(format!("the secret `{name}` {flaw}")))
    }
}

/// How to log in to an upstream. All that is not set here is discovered.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct OAuth {
    /// Whose the login is. With [`Per::App`] the upstream is tried without one until there is one.
    pub per: Per,
    /// A client that is registered already. Without it, one is registered for each login.
    pub client_id: Option<String>,
    /// That client's secret. It needs [`Self::issuer`].
    pub client_secret: Option<SecretString>,
    /// The scopes to ask for, in place of those that the upstream names.
    pub scopes: Vec<String>,
    /// The only authorization server that is accepted.
    pub issuer: Option<String>,
    /// The loopback port that [`Vault::login`](super::Vault::login) is redirected to. With 0, any that is free.
    pub redirect_port: u16,
    /// Whether the authorization server may be at a private address.
    pub private_network: bool,
}

impl OAuth {
    /// A login for which everything is discovered.
    pub fn new(per: Per) -> Self {
        Self { per, ..Self::default() }
    }
}
