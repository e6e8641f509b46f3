//! What the operator says about an issuer, and whether it makes sense.

use std::collections::BTreeMap;

use mullion::access::{Principal, Tenant};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;

use crate::urls;

/// One issuer: an `[[issuers]]` table of the config file. [`Issuers::new`](crate::Issuers::new) checks it.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct IssuerSettings {
    /// The issuer, exactly as its tokens' `iss` has it.
    pub url: String,
    /// What an access token's `aud` must be, or hold. If it is empty, clients cannot use the issuer's own tokens.
    #[serde(default)]
    pub audience: String,
    /// The claim that names the user's groups: `groups` by default, and none if empty. Dots lead into objects.
    #[serde(default = "default_groups_claim")]
    pub groups_claim: String,
    /// What is put before each group's name. Required with several issuers.
    pub groups_prefix: Option<String>,
    /// The claim that names the user's tenant, or lists the tenants to choose from. A token must have it.
    pub tenant_claim: Option<String>,
    /// The tenant of all of this issuer's users, in place of a claim.
    pub tenant: Option<Tenant>,
    /// The scopes that MCP clients are told to ask for. They grant nothing here.
    #[serde(default)]
    pub scopes: Vec<String>,
    /// The authorization server that MCP clients are sent to, where that is not `url`. No token is trusted for it.
    pub advertised_url: Option<String>,
    /// The client as which Mullion signs people in to its own pages.
    pub client_id: Option<String>,
    /// That client's secret, unless it is a public client.
    pub client_secret: Option<SecretString>,
    /// The scopes that that client asks for besides `openid` and `scopes`: `profile` by default.
    #[serde(default = "default_client_scopes")]
    pub client_scopes: Vec<String>,
    /// What that client adds to the URL that it sends a browser to, such as `access_type`.
    #[serde(default)]
    pub authorize_params: BTreeMap<String, String>,
    /// If there are any, a user needs a verified e-mail address at one of these domains.
    #[serde(default)]
    pub email_domains: Vec<String>,
    /// The claims that a user needs, each with one of the values that are listed for it.
    #[serde(default)]
    pub require: BTreeMap<String, Vec<String>>,
    /// Where people sign in, at a provider that speaks plain OAuth and has no metadata.
    pub authorization_endpoint: Option<Url>,
    /// Where that provider gives out tokens.
    pub token_endpoint: Option<Url>,
    /// Where that provider describes the user, whose id is the `sub` or `id` there.
    pub userinfo_endpoint: Option<Url>,
    /// Where that provider lists the user's organizations. They become the claim `organizations`.
    pub organizations_endpoint: Option<Url>,
}

fn default_groups_claim() -> String {
    "groups".into()
}

fn default_client_scopes() -> Vec<String> {
    vec!["profile".into()]
}

/// A setting that cannot be used. It never repeats the setting's value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{key}` of issuer {}: {why}", index + 1)]
#[non_exhaustive]
pub struct SettingsError {
    /// Which issuer, counted from 0.
    pub index: usize,
    /// The key at fault, which may be one that is missing.
    pub key: &'static str,
    /// What is wrong with it.
    pub why: &'static str,
}

/// A key, and what is wrong with it.
type Fault = (&'static str, &'static str);

impl IssuerSettings {
    /// The issuer at `url`, whose tokens for this server have `audience`.
    pub fn new(url: impl Into<String>, audience: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            audience: audience.into(),
            groups_claim: default_groups_claim(),
            groups_prefix: None,
            tenant_claim: None,
            tenant: None,
            scopes: Vec::new(),
            advertised_url: None,
            client_id: None,
            client_secret: None,
            client_scopes: default_client_scopes(),
            authorize_params: BTreeMap::new(),
            email_domains: Vec::new(),
            require: BTreeMap::new(),
            authorization_endpoint: None,
            token_endpoint: None,
            userinfo_endpoint: None,
            organizations_endpoint: None,
        }
    }

    /// Checks each issuer, alone and against the others, as [`Issuers::new`](crate::Issuers::new) does.
    pub fn check_all(all: &[Self]) -> Result<(), SettingsError> {
        Self::checked_urls(all).map(drop)
    }

    pub(crate) fn checked_urls(all: &[Self]) -> Result<Vec<Url>, SettingsError> {
        let check = |index: usize, one: &Self| {
            let url = urls::parse_issuer(&one.url).map_err(|why| ("url", why))?;
            if let Some(advertised) = &one.advertised_url {
                urls::parse_issuer(advertised).map_err(|why| ("advertised_url", why))?;
            }
            one.check_names()?;
            one.check_client()?;
            one.check_admission()?;
            one.check_endpoints()?;
            if all.len() > 1 {
                one.check_distinct_from(&all[..index])?;
            }
            Ok(url)
        };
        let checked = all.iter().enumerate().map(|(index, one)| {
            check(index, one).map_err(|(key, why): Fault| SettingsError { index, key, why })
        });
        checked.collect()
    }

    /// Whether both would read the same groups and tenants from a token.
    pub(crate) fn reads_claims_like(&self, other: &Self) -> bool {
        (&self.groups_claim, self.prefix(), &self.tenant_claim, &self.tenant)
            == (&other.groups_claim, other.prefix(), &other.tenant_claim, &other.tenant)
    }

    pub(crate) fn prefix(&self) -> &str {
        self.groups_prefix.as_deref().unwrap_or_default()
    }

    fn check_names(&self) -> Result<(), Fault> {
        for (key, text) in [
            ("audience", Some(&self.audience).filter(|audience| !audience.is_empty())),
            ("groups_claim", Some(&self.groups_claim).filter(|claim| !claim.is_empty())),
            ("tenant_claim", self.tenant_claim.as_ref()),
            ("client_id", self.client_id.as_ref()),
        ] {
            match text {
                Some(text) if text.is_empty() => return Err((key, "it is empty")),
                Some(text) if text.trim() != text => return Err((key, "it starts or ends with a space")),
                _ => {}
            }
        }
        for (key, scopes) in [("scopes", &self.scopes), ("client_scopes", &self.client_scopes)] {
            if !scopes.iter().all(|scope| is_scope(scope)) {
                return Err((key, "each entry is one scope, in ASCII, with no space, quote or backslash"));
            }
        }
        if Principal::group(&format!("{}name", self.prefix())).is_err() {
            return Err(("groups_prefix", "no group's name can start with it"));
        }
        if self.tenant.is_some() && self.tenant_claim.is_some() {
            return Err(("tenant", "give either it or `tenant_claim`, not both"));
        }
        Ok(())
    }

    fn check_client(&self) -> Result<(), Fault> {
        const OWN_PARAMETERS: [&str; 8] = [
            "response_type",
            "client_id",
            "redirect_uri",
            "scope",
            "state",
            "nonce",
            "code_challenge",
            "code_challenge_method",
        ];
        if self.audience.is_empty() && self.client_id.is_none() {
            return Err((
                "audience",
                "an issuer needs one, or else a `client_id` for Mullion's own authorization server",
            ));
        }
        if OWN_PARAMETERS.iter().any(|name| self.authorize_params.contains_key(*name)) {
            return Err(("authorize_params", "it names a parameter that Mullion sets itself"));
        }
        match &self.client_secret {
            Some(_) if self.client_id.is_none() => Err(("client_secret", "it needs a `client_id`")),
            Some(secret) if secret.expose_secret().is_empty() => {
                Err(("client_secret", "it is empty: leave it out for a public client"))
            }
            _ => Ok(()),
        }
    }

    fn check_admission(&self) -> Result<(), Fault> {
        if !self.email_domains.iter().all(|domain| url::Host::parse(domain).is_ok() && !domain.contains('*'))
        {
            return Err(("email_domains", "each entry is one whole domain, such as example.com"));
        }
        if self.require.values().any(Vec::is_empty) {
            return Err(("require", "a claim has no values, so nobody could sign in"));
        }
        Ok(())
    }

    fn check_endpoints(&self) -> Result<(), Fault> {
        let endpoints = [
            ("authorization_endpoint", &self.authorization_endpoint),
            ("token_endpoint", &self.token_endpoint),
            ("userinfo_endpoint", &self.userinfo_endpoint),
            ("organizations_endpoint", &self.organizations_endpoint),
        ];
        if endpoints.iter().all(|(_, url)| url.is_none()) {
            return Ok(());
        }
        if let Some((key, _)) =
            endpoints.iter().find(|(_, url)| url.as_ref().is_some_and(|url| !urls::is_secure(url)))
        {
            return Err((key, "it must start with https://, or with http:// on loopback"));
        }
        if let Some((key, _)) = endpoints.iter().take(3).find(|(_, url)| url.is_none()) {
            return Err((
                key,
                "a provider without metadata needs its authorization, token and userinfo endpoints",
            ));
        }
        if !self.audience.is_empty() {
            return Err((
                "audience",
                "a provider without metadata has no keys to check its tokens by: leave it out",
            ));
        }
        Ok(())
    }

    fn check_distinct_from(&self, earlier: &[Self]) -> Result<(), Fault> {
        let overlaps = |other: &Self| {
            self.prefix().starts_with(other.prefix()) || other.prefix().starts_with(self.prefix())
        };
        if earlier.iter().any(|other| other.url == self.url) {
            Err(("url", "an earlier issuer has the same"))
        } else if self.prefix().is_empty() {
            Err(("groups_prefix", "with several issuers each needs one, so that their groups stay apart"))
        } else if earlier.iter().any(overlaps) {
            Err((
                "groups_prefix",
                "it starts with an earlier issuer's, or that starts with it, so one could name the other's groups",
            ))
        } else {
            Ok(())
        }
    }
}

/// RFC 6749, section 3.3.
fn is_scope(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'"' && byte != b'\\')
}
