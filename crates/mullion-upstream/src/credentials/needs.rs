//! Which credentials an upstream needs.

use std::collections::BTreeMap;

use http::{HeaderName, HeaderValue};
use secrecy::SecretString;

use super::error::{Error, Result};
use super::oauth::OAuth;
use super::per::Per;
use crate::settings::Source;

const MAX_SECRET_BYTES: usize = 16 * 1024;

/// The stored credentials that an upstream needs.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Needs {
    /// Its secrets, by name.
    pub secrets: BTreeMap<String, Secret>,
    /// Its login.
    pub oauth: Option<OAuth>,
    /// Whether it is told who calls, by a JWT in [a header](super::IDENTITY_HEADER).
    pub forward_identity: bool,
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

    /// Sets whether it is told who calls.
    #[must_use]
    pub fn forward_identity(self, forward_identity: bool) -> Self {
        Self { forward_identity, ..self }
    }

    pub(super) fn narrowest_owner(&self) -> Per {
        let all = self.secrets.values().map(|secret| secret.per).chain(self.oauth.as_ref().map(|it| it.per));
        all.max().unwrap_or(Per::App)
    }

    pub(super) fn user_secret_names(&self) -> Vec<&str> {
        self.secrets
            .iter()
            .filter(|(_, secret)| secret.per == Per::User)
            .map(|(name, _)| name.as_str())
            .collect()
    }

    pub(super) fn has_user_login(&self) -> bool {
        self.oauth.as_ref().is_some_and(|oauth| oauth.per == Per::User)
    }

    pub(super) fn validate(&self, source: &Source) -> Result<()> {
        for (name, secret) in &self.secrets {
            if let Some(problem) = secret.problem(name, source) {
                return Err(Error::Invalid(format!("the secret `{name}` {problem}")));
            }
        }
        if self.forward_identity && !matches!(source, Source::Url(_)) {
            return Err(Error::Invalid("`forward_identity` is for an app that has a `url`".to_owned()));
        }
        match (&self.oauth, source) {
            (None, _) => Ok(()),
            (Some(oauth), Source::Url(_)) => oauth.validate().map_err(Error::Invalid),
            (Some(_), _) => Err(Error::Invalid("OAuth is for an app that has a `url`".to_owned())),
        }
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
    /// The query parameter that carries it to an [`HttpApi`](crate::HttpApi).
    pub query: Option<String>,
    /// The variable that carries it to a command.
    pub env: Option<String>,
    /// What is put before it, such as `Bearer `.
    pub prefix: String,
}

impl Secret {
    /// A secret that is sent in a header, after `prefix`.
    pub fn header(per: Per, name: impl Into<String>, prefix: impl Into<String>) -> Self {
        Self { per, header: Some(name.into()), prefix: prefix.into(), ..Self::default() }
    }

    /// A secret that is set in a child's environment.
    pub fn env(per: Per, name: impl Into<String>) -> Self {
        Self { per, env: Some(name.into()), ..Self::default() }
    }

    fn problem(&self, name: &str, source: &Source) -> Option<&'static str> {
        if name.is_empty() || !name.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '_' | '-')) {
            return Some("must be named with letters, digits, `_` and `-`");
        }
        if self.per == Per::App {
            return Some("must be per tenant or per user; one for all goes in `headers` or `env`");
        }
        match (source, &self.header, &self.env) {
            (Source::Url(_), None, None) if self.query.is_some() => None,
            _ if self.query.is_some() => Some("cannot have `query` along with `header` or `env`"),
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
        let problem = if value.is_empty() {
            "is empty".to_owned()
        } else if value.len() > MAX_SECRET_BYTES {
            format!("is longer than {MAX_SECRET_BYTES} bytes")
        } else if value.contains('\0') || (self.header.is_some() && HeaderValue::try_from(value).is_err()) {
            "has a line break or another control character".to_owned()
        } else {
            return Ok(value.into());
        };
        Err(Error::Invalid(format!("the secret `{name}` {problem}")))
    }
}
