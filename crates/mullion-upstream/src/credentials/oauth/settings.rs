//! What an operator can say about a login.

use std::collections::BTreeMap;

use mullion_wire::client::is_loopback;
use secrecy::SecretString;
use url::Url;

use crate::credentials::per::Per;

/// The flow's safety rests on these, or they have a setting of their own.
const RESERVED_PARAMETERS: &[&str] = &[
    "audience",
    "client_id",
    "code_challenge",
    "code_challenge_method",
    "redirect_uri",
    "resource",
    "response_mode",
    "response_type",
    "scope",
    "state",
];

/// How an upstream's tokens are got.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum GrantType {
    /// A person logs in with a browser, and the login is stored.
    #[default]
    AuthorizationCode,
    /// The client's own token serves all callers.
    ClientCredentials,
    /// Each caller gets a token of its own by RFC 8693: for its access token if [`OAuth::issuer`] has issued that, and
    /// else for a JWT that the gateway signs.
    TokenExchange,
}

/// How to log in to an upstream. All that is not set here is discovered.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct OAuth {
    /// How tokens are got. A grant with no browser needs [`Self::issuer`] or [`Self::token_url`], and ignores [`Self::per`].
    pub grant: GrantType,
    /// For a grant with no browser, the token endpoint, in place of the one in the issuer's metadata.
    pub token_url: Option<String>,
    /// For a grant with no browser, the `resource` parameter, in place of the upstream's URL. An empty one is not sent.
    pub resource: Option<String>,
    /// Whose the login is. With [`Per::App`] the upstream is tried without one until there is one.
    pub per: Per,
    /// A client that is registered already. Without it, one is registered for each login.
    pub client_id: Option<String>,
    /// That client's secret. A login with it needs [`Self::issuer`].
    pub client_secret: Option<SecretString>,
    /// The URL of a client ID metadata document. It is the client's id at a server that takes such documents.
    pub client_metadata_url: Option<String>,
    /// The scopes to ask for, in place of those that the upstream names at first.
    pub scopes: Vec<String>,
    /// The only authorization server that is accepted. Its metadata may then name another issuer.
    pub issuer: Option<String>,
    /// The API that tokens are for, at a server that ignores `resource`.
    pub audience: Option<String>,
    /// More parameters for the authorization page, such as `access_type=offline`.
    pub authorize_params: BTreeMap<String, String>,
    /// The loopback port that a login from a terminal is redirected to. With 0, any that is free.
    pub redirect_port: u16,
    /// The whole loopback URL that such a login is redirected to, for a client that is registered with its own.
    pub redirect_uri: Option<String>,
    /// Whether the authorization server may be at a private address.
    pub private_network: bool,
}

impl OAuth {
    /// A login for which everything is discovered.
    pub fn new(per: Per) -> Self {
        Self { per, ..Self::default() }
    }

    /// Says what is wrong with these settings.
    pub(in crate::credentials) fn validate(&self) -> Result<(), String> {
        let is_url = |text: &str, is_fit: fn(&Url) -> bool| {
            Url::parse(text).is_ok_and(|url| url.fragment().is_none() && is_fit(&url))
        };
        let is_redirect = |url: &Url| url.scheme() == "http" && is_loopback(url) && url.port() != Some(0);
        let is_document = |url: &Url| url.scheme() == "https" && url.path() != "/";
        if let Some(name) = self.authorize_params.keys().find(|it| RESERVED_PARAMETERS.contains(&it.as_str()))
        {
            return Err(format!(
                "`authorize_params` cannot set `{name}`, which Mullion sets or has a key for"
            ));
        }
        let has_browser_keys = self.client_metadata_url.is_some()
            || self.redirect_uri.is_some()
            || self.redirect_port != 0
            || !self.authorize_params.is_empty();
        let uses_browser = self.grant == GrantType::AuthorizationCode;
        let problem = match self {
            _ if uses_browser && (self.token_url.is_some() || self.resource.is_some()) => {
                "`token_url` and `resource` are for the grants \"client_credentials\" and \"token_exchange\""
            }
            _ if !uses_browser && has_browser_keys => {
                "this `grant` opens no browser, so it takes no `client_metadata_url`, `authorize_params` or redirect"
            }
            Self { grant: GrantType::ClientCredentials, client_secret: None, .. } => {
                "client credentials are a `client_id` and a `client_secret`"
            }
            Self { client_secret: Some(_), client_id: None, .. } => "a `client_secret` needs a `client_id`",
            Self { client_metadata_url: Some(_), client_id: Some(_), .. } => {
                "give `client_id` or `client_metadata_url`, and not both"
            }
            Self { client_metadata_url: Some(url), .. } if !is_url(url, is_document) => {
                "`client_metadata_url` must be an https URL with a path"
            }
            Self { redirect_uri: Some(_), redirect_port: 1.., .. } => {
                "give `redirect_uri` or `redirect_port`, and not both"
            }
            Self { redirect_uri: Some(url), .. } if !is_url(url, is_redirect) => {
                "`redirect_uri` must be an http URL on this machine, such as http://localhost:3118/callback. \
                 A login by a link always returns to PUBLIC_URL/connect/APP/callback"
            }
            _ => return Ok(()),
        };
        Err(problem.to_owned())
    }
}
