//! An app's `secrets` and `oauth` tables: the credentials that are kept in the store.

use std::collections::BTreeMap;

use mullion_upstream::credentials;
use schemars::JsonSchema;
use serde::Deserialize;

use super::values::{Scalar, Secret};

/// Only a SQLite store has a secret of its own.
pub(crate) const NEEDS_SERVER_SECRET: &str = "on PostgreSQL, stored credentials take a `secret` in [server]";

/// Whose a credential is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Per {
    /// Each user has its own.
    #[default]
    User,
    /// Each tenant has its own.
    Tenant,
    /// One login serves all callers.
    App,
}

/// A secret that each user or tenant has its own of. `mullion secret set` or the user's link sets it.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SecretConfig {
    /// "user", the default, or "tenant".
    pub per: Per,
    /// The header that carries it, for an app with a `url`.
    pub header: Option<String>,
    /// The query parameter that carries it, for an app with `openapi`.
    pub query: Option<String>,
    /// The variable that carries it, for an app with a `command`.
    pub env: Option<String>,
    /// Put before it, such as "Bearer ".
    pub prefix: String,
}

/// How to log in to the app's server. What is left out is discovered.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct OAuthConfig {
    /// How tokens are got. The default is "authorization_code": a person logs in with a browser.
    pub grant: GrantType,
    /// For a grant with no browser, the token endpoint, in place of the one in the issuer's metadata.
    pub token_url: Option<String>,
    /// For a grant with no browser, the `resource` parameter, in place of the app's `url`. An empty one is not sent.
    pub resource: Option<String>,
    /// Whose the login is. The default is "user".
    pub per: Option<Per>,
    /// A client that is registered already. Without one, a client is registered for each login.
    pub client_id: Option<String>,
    /// That client's secret.
    pub client_secret: Option<Secret>,
    /// The https URL of a client ID metadata document, for a server that takes one in place of a registration.
    pub client_metadata_url: Option<String>,
    /// Replaces the scopes that the server names at first.
    pub scopes: Vec<String>,
    /// The only authorization server that is accepted. Its metadata may then name another issuer.
    pub issuer: Option<String>,
    /// The API that tokens are for, at a server that ignores `resource`.
    pub audience: Option<String>,
    /// More parameters for the authorization page, such as { access_type = "offline" }.
    pub authorize_params: BTreeMap<String, Scalar>,
    /// The loopback port that `mullion login` is redirected to. The default is any that is free.
    pub redirect_port: u16,
    /// The whole loopback URL that `mullion login` is redirected to, such as "http://localhost:3118/callback".
    pub redirect_uri: Option<String>,
    /// Allows an authorization server at a private address.
    pub private_network: bool,
}

/// How an app's tokens are got.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum GrantType {
    /// A person logs in with a browser.
    #[default]
    AuthorizationCode,
    /// The client's own token serves all callers.
    ClientCredentials,
    /// Each caller gets a token of its own, by RFC 8693.
    TokenExchange,
}

impl OAuthConfig {
    /// Whose the tokens are. A grant with no browser decides that itself.
    pub fn per(&self) -> Per {
        match self.grant {
            GrantType::AuthorizationCode => self.per.unwrap_or_default(),
            GrantType::ClientCredentials => Per::App,
            GrantType::TokenExchange => Per::User,
        }
    }
}

impl From<Per> for credentials::Per {
    fn from(per: Per) -> Self {
        match per {
            Per::User => Self::User,
            Per::Tenant => Self::Tenant,
            Per::App => Self::App,
        }
    }
}

impl From<SecretConfig> for credentials::Secret {
    fn from(SecretConfig { per, header, query, env, prefix }: SecretConfig) -> Self {
        let mut secret = Self::default();
        (secret.per, secret.header, secret.env, secret.prefix) = (per.into(), header, env, prefix);
        secret.query = query;
        secret
    }
}

impl From<OAuthConfig> for credentials::OAuth {
    fn from(table: OAuthConfig) -> Self {
        let mut oauth = Self::new(table.per().into());
        oauth.grant = match table.grant {
            GrantType::AuthorizationCode => credentials::GrantType::AuthorizationCode,
            GrantType::ClientCredentials => credentials::GrantType::ClientCredentials,
            GrantType::TokenExchange => credentials::GrantType::TokenExchange,
        };
        (oauth.token_url, oauth.resource) = (table.token_url, table.resource);
        oauth.client_id = table.client_id;
        oauth.client_secret = table.client_secret.as_ref().map(Into::into);
        oauth.client_metadata_url = table.client_metadata_url;
        oauth.scopes = table.scopes;
        oauth.issuer = table.issuer;
        oauth.audience = table.audience;
        oauth.authorize_params = table
            .authorize_params
            .into_iter()
            .map(|(name, value)| (name, value.0.expose().to_owned()))
            .collect();
        oauth.redirect_uri = table.redirect_uri;
        oauth.redirect_port = table.redirect_port;
        oauth.private_network = table.private_network;
        oauth
    }
}
