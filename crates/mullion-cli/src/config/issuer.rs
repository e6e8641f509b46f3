//! One `[[issuers]]` table.

use mullion::access::Tenant;
use mullion_oidc::IssuerSettings;
use schemars::JsonSchema;
use serde::Deserialize;

use super::values::Secret;

/// An identity provider whose tokens sign users in. A user's id is `url`, `#` and the token's `sub`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct IssuerConfig {
    /// The issuer, exactly as its tokens' `iss` has it.
    pub url: String,
    /// What a token's `aud` must be, or hold.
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
    /// The client as which the console signs people in.
    pub client_id: Option<String>,
    /// That client's secret, unless it is a public client.
    pub client_secret: Option<Secret>,
    /// What that client asks for besides "openid". The default is ["profile"].
    pub client_scopes: Option<Vec<String>>,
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
        issuer.client_scopes = table.client_scopes.unwrap_or(issuer.client_scopes);
        issuer
    }
}
