//! One `[[issuers]]` table.

use std::collections::BTreeMap;

use mullion::access::Tenant;
use mullion::store::Location;
use mullion_oidc::IssuerSettings;
use mullion_wire::client::is_loopback;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Config;
use super::values::{HttpUrl, Secret};
use crate::source::{KeyPath, Problem};

/// An identity provider whose tokens sign users in. A user's id is `url`, `#` and the token's `sub`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct IssuerConfig {
    /// The issuer, exactly as its tokens' `iss` has it.
    pub url: String,
    /// What a token's `aud` must be, or hold. With `authorization_server` and a `client_id` it can be left out.
    #[serde(default)]
    pub audience: String,
    /// The claim that names the user's groups. The default is "groups"; "" takes none.
    pub groups_claim: Option<String>,
    /// Put before each group's name. Required with several issuers.
    pub groups_prefix: Option<String>,
    /// The claim that names the user's tenant. A token without it is refused.
    pub tenant_claim: Option<String>,
    /// The tenant of all its users, in place of a claim.
    #[schemars(with = "Option<String>")]
    pub tenant: Option<Tenant>,
    /// The scopes that clients are told to ask for. They grant nothing.
    #[serde(default)]
    pub scopes: Vec<String>,
    /// The authorization server that clients are sent to, where that is not `url`.
    pub advertised_url: Option<String>,
    /// The client as which Mullion signs people in.
    pub client_id: Option<String>,
    /// That client's secret, unless it is a public client.
    pub client_secret: Option<Secret>,
    /// What that client asks for besides "openid". The default is ["profile"], or none for plain OAuth.
    pub client_scopes: Option<Vec<String>>,
    /// What that client adds to the URL that it sends a browser to, such as { access_type = "offline" }.
    #[serde(default)]
    pub authorize_params: BTreeMap<String, String>,
    /// Only users with a verified e-mail address at one of these domains are let in.
    #[serde(default)]
    pub email_domains: Vec<String>,
    /// Only users whose claims each have one of these values are let in, such as { hd = ["example.com"] }.
    #[serde(default)]
    pub require: BTreeMap<String, Vec<String>>,
    /// Where people sign in, at a provider that speaks plain OAuth and has no metadata.
    #[schemars(with = "Option<String>")]
    pub authorization_endpoint: Option<HttpUrl>,
    /// Where that provider gives out tokens.
    #[schemars(with = "Option<String>")]
    pub token_endpoint: Option<HttpUrl>,
    /// Where that provider describes the user.
    #[schemars(with = "Option<String>")]
    pub userinfo_endpoint: Option<HttpUrl>,
    /// Where that provider lists the user's organizations. They become the claim "organizations".
    #[schemars(with = "Option<String>")]
    pub organizations_endpoint: Option<HttpUrl>,
}

impl From<IssuerConfig> for IssuerSettings {
    fn from(table: IssuerConfig) -> Self {
        let mut issuer = Self::new(table.url, table.audience);
        issuer.groups_claim = table.groups_claim.unwrap_or(issuer.groups_claim);
        issuer.groups_prefix = table.groups_prefix;
        issuer.tenant_claim = table.tenant_claim;
        issuer.tenant = table.tenant;
        issuer.scopes = table.scopes;
        issuer.advertised_url = table.advertised_url;
        issuer.client_id = table.client_id;
        issuer.client_secret = table.client_secret.as_ref().map(Into::into);
        let by_default =
            if table.authorization_endpoint.is_some() { Vec::new() } else { issuer.client_scopes };
        issuer.client_scopes = table.client_scopes.unwrap_or(by_default);
        issuer.authorize_params = table.authorize_params;
        issuer.email_domains = table.email_domains;
        issuer.require = table.require;
        issuer.authorization_endpoint = table.authorization_endpoint.map(|url| url.0);
        issuer.token_endpoint = table.token_endpoint.map(|url| url.0);
        issuer.userinfo_endpoint = table.userinfo_endpoint.map(|url| url.0);
        issuer.organizations_endpoint = table.organizations_endpoint.map(|url| url.0);
        issuer
    }
}

/// What is wrong with how `authorization_server` goes with the rest of `config`.
pub(super) fn authorization_server_problems(config: &Config) -> Vec<Problem> {
    let (server, at) = (&config.server, KeyPath::of("server").join("authorization_server"));
    let mut problems = Vec::new();
    if !server.authorization_server {
        let without_audience =
            config.issuers.iter().position(|it| it.audience.is_empty() && it.client_id.is_some());
        problems.extend(without_audience.map(|index| {
            Problem::at_value(
                &KeyPath::of("issuers").join(index).join("url"),
                "this issuer has no `audience`, so no client can use its tokens",
            )
            .help("add one, or let Mullion sign clients in with `authorization_server = true` in [server]")
        }));
        return problems;
    }
    if matches!(server.store.0, Location::Postgres(_)) && server.secret.is_none() {
        problems.push(Problem::at_key(
            &at,
            "on PostgreSQL, this takes a `secret` in [server], which replicas share",
        ));
    }
    if server.public_url.as_ref().is_some_and(|url| url.0.scheme() == "http" && !is_loopback(&url.0)) {
        problems.push(Problem::at_key(
            &at,
            "this takes a `public_url` with https: keys and tokens would travel in the clear",
        ));
    }
    problems
}
