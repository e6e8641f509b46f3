//! Finding an upstream's authorization server: RFC 9728, then RFC 8414 or OpenID Connect discovery.

use http::Method;
use http::header::ACCEPT;
use mullion_wire::client::Challenge;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::error::{OAuthError, Result, failed};
use super::http::{Http, secure_url};
use super::requirements::Requirements;

const RESOURCE_PATH: &str = "/.well-known/oauth-protected-resource";
const OAUTH_PATH: &str = "/.well-known/oauth-authorization-server";
const OPENID_PATH: &str = "/.well-known/openid-configuration";

/// All that a login must know of an upstream.
pub struct Discovered {
    /// What tokens are asked for.
    pub resource: String,
    pub resource_metadata: Option<Url>,
    /// The scopes that the upstream names.
    pub scopes: Vec<String>,
    pub server: AuthorizationServer,
}

#[derive(Deserialize)]
struct ResourceMetadata {
    resource: String,
    authorization_servers: Option<Vec<String>>,
    /// From a draft of the RFC.
    authorization_server: Option<String>,
    scopes_supported: Option<Vec<String>>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct AuthorizationServer {
    /// The identifier that its metadata was found by. `None` for an upstream that is its own server and has no metadata.
    pub location: Option<String>,
    pub issuer: Option<String>,
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    pub registration_endpoint: Option<String>,
    pub revocation_endpoint: Option<String>,
    pub scopes_supported: Option<Vec<String>>,
    pub code_challenge_methods_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub client_id_metadata_document_supported: Option<bool>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
}

/// Whether one of the metadata's lists has `value`. `None` if the list is left out.
pub fn lists(list: &Option<Vec<String>>, value: &str) -> Option<bool> {
    Some(list.as_ref()?.iter().any(|it| it == value))
}

pub struct Discovery<'a> {
    pub http: &'a Http,
    pub upstream: &'a Url,
    /// The only server that is accepted.
    pub trusted: Option<&'a str>,
}

impl Discovery<'_> {
    /// `earlier` stands in for the challenge of an upstream that refuses only some requests.
    pub async fn run(&self, earlier: Option<&Requirements>) -> Result<Discovered> {
        let Requirements { resource_metadata, mut scopes } =
            self.probe().await?.or_else(|| earlier.cloned()).unwrap_or_default();
        let mut own_url = self.upstream.clone();
        let _ = (own_url.set_username(""), own_url.set_password(None));
        own_url.set_fragment(None);
        let (mut resource, mut named) = (own_url.to_string(), Vec::new());
        if let Some(metadata) = self.resource_metadata(resource_metadata.as_ref()).await? {
            resource = metadata.resource;
            named.extend(metadata.authorization_server);
            named.extend(metadata.authorization_servers.into_iter().flatten());
            if scopes.is_empty() {
                scopes = metadata.scopes_supported.unwrap_or_default();
            }
        }
        let server = match named.is_empty() {
            true => self.unnamed_server(own_url).await?,
            false => self.named_server(&named).await?,
        };
        Ok(Discovered { resource, resource_metadata, scopes, server })
    }

    /// Asks with no credential, in a way that opens no session. Many servers challenge only a POST, and old ones only a GET.
    async fn probe(&self) -> Result<Option<Requirements>> {
        for method in [Method::POST, Method::GET] {
            let mut request = self.http.request(method.clone(), self.upstream.as_str()).await?;
            if method == Method::POST {
                request = request.json(&json!({ "jsonrpc": "2.0", "id": 0, "method": "tools/list" }));
            }
            let response = request.header(ACCEPT, "application/json, text/event-stream").send().await?;
            let challenge = Challenge::of(response.status(), response.headers());
            if let Some(requirements) = challenge.and_then(|it| Requirements::of(&it, self.upstream)) {
                return Ok(Some(requirements));
            }
        }
        Ok(None)
    }

    async fn resource_metadata(&self, named: Option<&Url>) -> Result<Option<ResourceMetadata>> {
        if let Some(url) = named
            && let Some(metadata) = self.http.document::<ResourceMetadata>(url).await?
        {
            if !covers(&metadata.resource, self.upstream) {
                let other = metadata.resource;
                return Err(failed(format!("the upstream's metadata is that of another resource, {other}")));
            }
            return Ok(Some(metadata));
        }
        let path = self.upstream.path().trim_end_matches('/');
        let paths =
            [format!("{RESOURCE_PATH}{path}"), format!("{path}{RESOURCE_PATH}"), RESOURCE_PATH.to_owned()];
        for url in with_paths(self.upstream, &paths) {
            let metadata = self.http.document::<ResourceMetadata>(&url).await?;
            if let Some(metadata) = metadata.filter(|it| covers(&it.resource, self.upstream)) {
                return Ok(Some(metadata));
            }
        }
        Ok(None)
    }

    /// The first of the servers that the upstream names which can be used.
    async fn named_server(&self, named: &[String]) -> Result<AuthorizationServer> {
        let mut first_error = None;
        for location in named {
            let error = match self.server_at(location.trim()).await {
                Ok(Some(server)) => return Ok(server),
                Ok(None) => failed(format!("the authorization server {location} has no metadata")),
                Err(error) => error,
            };
            // A login ends only if none of the servers could be its own.
            if matches!(first_error, None | Some(OAuthError::LoginEnded(_))) {
                first_error = Some(error);
            }
        }
        Err(first_error.unwrap_or_else(|| failed("the upstream names no authorization server")))
    }

    /// Up to revision 2025-03-26, an upstream is its own authorization server.
    async fn unnamed_server(&self, mut upstream: Url) -> Result<AuthorizationServer> {
        upstream.set_query(None);
        let origin = upstream.origin().ascii_serialization();
        let mut first_error = None;
        for location in self.trusted.into_iter().chain([upstream.as_str(), &origin]) {
            match self.server_at(location).await {
                Ok(Some(server)) => return Ok(server),
                Ok(None) => {}
                // The upstream's metadata may only be missing for a moment, so this ends no login.
                Err(error) => first_error = Some(failed(error.to_string())),
            }
        }
        match (first_error, self.trusted) {
            (Some(error), _) => Err(error),
            (None, Some(trusted)) => {
                Err(failed(format!("the authorization server {trusted} has no metadata")))
            }
            (None, None) => Ok(AuthorizationServer {
                authorization_endpoint: format!("{origin}/authorize"),
                token_endpoint: format!("{origin}/token"),
                registration_endpoint: Some(format!("{origin}/register")),
                ..AuthorizationServer::default()
            }),
        }
    }

    /// The server whose identifier is `location`, if it has metadata.
    pub async fn server_at(&self, location: &str) -> Result<Option<AuthorizationServer>> {
        // Some upstreams name the metadata itself.
        let location = location.replace(OAUTH_PATH, "").replace(OPENID_PATH, "");
        let url = secure_url(&location)?;
        let path = url.path().trim_end_matches('/');
        let paths = [
            format!("{OAUTH_PATH}{path}"),
            format!("{OPENID_PATH}{path}"),
            format!("{path}{OPENID_PATH}"),
            format!("{path}{OAUTH_PATH}"),
            OAUTH_PATH.to_owned(),
        ];
        for url in with_paths(&url, &paths) {
            if let Some(mut server) = self.http.document::<AuthorizationServer>(&url).await? {
                secure_url(&server.authorization_endpoint)?;
                secure_url(&server.token_endpoint)?;
                check_identity(&server, &location, self.trusted)?;
                server.location = Some(location);
                return Ok(Some(server));
            }
        }
        Ok(None)
    }
}

/// Metadata that names another issuer could borrow that issuer's login page, and collect the codes. So it takes an
/// operator's word.
fn check_identity(server: &AuthorizationServer, location: &str, trusted: Option<&str>) -> Result<()> {
    let is_same = |one: &str, other: &str| one.trim_end_matches('/') == other.trim_end_matches('/');
    let issuer = server.issuer.as_deref().unwrap_or("none");
    let keeps_secrets_at = |trusted: &str| {
        let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin());
        server
            .revocation_endpoint
            .iter()
            .chain([&server.token_endpoint])
            .all(|it| origin(it) == origin(trusted))
    };
    match trusted {
        None if is_same(issuer, location) => Ok(()),
        Some(trusted) if is_same(trusted, location) => Ok(()),
        Some(trusted) if is_same(trusted, issuer) && keeps_secrets_at(trusted) => Ok(()),
        Some(trusted) if !is_same(trusted, issuer) => Err(OAuthError::LoginEnded(format!(
            "the upstream names the authorization server {location}, and the `issuer` is {trusted}"
        ))),
        _ => Err(failed(format!(
            "the metadata of {location} names another issuer ({issuer}). {}",
            advise_trusting(location)
        ))),
    }
}

pub fn advise_trusting(location: &str) -> String {
    format!(
        "If you trust that server, set `issuer = \"{location}\"` in the app's `oauth` table, or give `mullion login` the \
         option `--issuer {location}`"
    )
}

/// Whether `resource` is the upstream's URL, or one above it.
fn covers(resource: &str, upstream: &Url) -> bool {
    Url::parse(resource).is_ok_and(|resource| {
        let below = upstream.path().strip_prefix(resource.path().trim_end_matches('/'));
        resource.origin() == upstream.origin() && below.is_some_and(|it| it.is_empty() || it.starts_with('/'))
    })
}

/// Each of the paths at `base`'s origin, once.
fn with_paths(base: &Url, paths: &[String]) -> Vec<Url> {
    let mut urls = Vec::new();
    for path in paths {
        let url = Url::parse(&format!("{}{path}", base.origin().ascii_serialization()));
        urls.extend(url.ok().filter(|url| !urls.contains(url)));
    }
    urls
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_covers_its_own_path_and_those_below() {
        let upstream = "https://a.example/v1/mcp?x=1".parse().unwrap();
        for resource in ["https://a.example", "https://A.example:443/v1/", "https://a.example/v1/mcp/"] {
            assert!(covers(resource, &upstream), "{resource}");
        }
        for resource in
            ["https://a.example/v", "https://a.example/v1/mcp/x", "https://b.example", "a.example"]
        {
            assert!(!covers(resource, &upstream), "{resource}");
        }
    }

    #[test]
    fn another_issuer_is_accepted_only_where_secrets_go_to_the_trusted_server() {
        let (location, issuer) = ("https://mcp.example", "https://id.example");
        let is_accepted = |token_server: &str, trusted| {
            let (issuer, token_endpoint) = (Some(issuer.to_owned()), format!("{token_server}/token"));
            let server = AuthorizationServer { issuer, token_endpoint, ..Default::default() };
            check_identity(&server, location, trusted).is_ok()
        };
        assert!(is_accepted(location, Some(location)) && is_accepted(issuer, Some(issuer)));
        assert!(!is_accepted(location, Some(issuer)));
        assert!(!is_accepted(issuer, None) && !is_accepted(issuer, Some("https://other.example")));
    }
}
