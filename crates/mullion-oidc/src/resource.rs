//! Telling clients where to get a token: protected-resource metadata (RFC 9728).

use std::borrow::Cow;

use mullion_wire::client::is_loopback;
use serde::Serialize;
use url::Url;

use crate::IssuerSettings;

pub(crate) const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

/// The metadata document.
#[derive(Clone, Serialize)]
pub(crate) struct ResourceMetadata {
    pub resource: String,
    authorization_servers: Vec<String>,
    bearer_methods_supported: [&'static str; 1],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    scopes_supported: Vec<String>,
    /// The document's own path.
    #[serde(skip)]
    path: String,
    #[serde(skip)]
    pub origin: String,
    /// The endpoint, if it is on loopback and Mullion gives out its tokens.
    #[serde(skip)]
    local_endpoint: Option<Url>,
}

impl ResourceMetadata {
    pub fn new(endpoint: &Url, issuers: &[IssuerSettings], is_own_server: bool) -> Self {
        let origin = endpoint.origin().ascii_serialization();
        let path = endpoint.path().trim_end_matches('/');
        let advertised =
            |issuer: &IssuerSettings| issuer.advertised_url.as_ref().unwrap_or(&issuer.url).clone();
        // Mullion signs in the users of each issuer at which it is a client.
        let is_behind_mullion = |issuer: &IssuerSettings| is_own_server && issuer.client_id.is_some();
        let direct =
            issuers.iter().filter(|issuer| !is_behind_mullion(issuer) && !issuer.audience.is_empty());
        let own = is_own_server.then(|| origin.clone());
        Self {
            resource: format!("{origin}{path}"),
            authorization_servers: own.into_iter().chain(direct.clone().map(advertised)).collect(),
            bearer_methods_supported: ["header"],
            // The document has one list for all issuers, and a client with no preference goes to the first.
            scopes_supported: direct
                .clone()
                .next()
                .filter(|_| !is_own_server)
                .map(|first| first.scopes.clone())
                .unwrap_or_default(),
            path: format!("{WELL_KNOWN}{path}"),
            origin,
            local_endpoint: (is_own_server && is_loopback(endpoint)).then(|| endpoint.clone()),
        }
    }

    /// As a client sees it that reaches the endpoint at `host`. People write `localhost` for `127.0.0.1`, and a client
    /// refuses metadata that names another URL than the one that it was given.
    pub fn at_host(&self, host: &str) -> Cow<'_, Self> {
        let Some(own) = &self.local_endpoint else { return Cow::Borrowed(self) };
        match Url::parse(&format!("{}://{host}", own.scheme())) {
            Ok(alias) if is_loopback(&alias) && alias.port() == own.port() => {
                let origin = alias.origin().ascii_serialization();
                let resource = format!("{origin}{}", own.path().trim_end_matches('/'));
                Cow::Owned(Self { resource, origin, ..self.clone() })
            }
            _ => Cow::Borrowed(self),
        }
    }

    pub fn challenge(&self) -> Vec<(&'static str, String)> {
        let mut parameters = Vec::new();
        if !self.authorization_servers.is_empty() {
            parameters.push(("resource_metadata", format!("{}{}", self.origin, self.path)));
        }
        if !self.scopes_supported.is_empty() {
            parameters.push(("scope", self.scopes_supported.join(" ")));
        }
        parameters
    }

    pub fn is_at(&self, path: &str) -> bool {
        !self.authorization_servers.is_empty() && (path == WELL_KNOWN || path == self.path)
    }
}
