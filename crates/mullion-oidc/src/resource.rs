//! Telling clients where to get a token: protected-resource metadata (RFC 9728).

use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::Serialize;
use url::Url;

use crate::{IssuerSettings, Issuers};

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

/// The document is public and takes no credential, so a client in any page may read it.
const CORS: [(header::HeaderName, &str); 2] =
    [(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"), (header::ACCESS_CONTROL_ALLOW_HEADERS, "*")];

/// The metadata document.
#[derive(Serialize)]
pub(crate) struct Resource {
    resource: String,
    authorization_servers: Vec<String>,
    bearer_methods_supported: [&'static str; 1],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    scopes_supported: Vec<String>,
    /// The document's own path.
    #[serde(skip)]
    path: String,
    #[serde(skip)]
    origin: String,
}

impl Resource {
    pub fn new(endpoint: &Url, issuers: &[IssuerSettings]) -> Self {
        let origin = endpoint.origin().ascii_serialization();
        let path = endpoint.path().trim_end_matches('/');
        let advertised =
            |issuer: &IssuerSettings| issuer.advertised_url.as_ref().unwrap_or(&issuer.url).clone();
        Self {
            resource: format!("{origin}{path}"),
            authorization_servers: issuers.iter().map(advertised).collect(),
            bearer_methods_supported: ["header"],
            // The document has one list for all issuers, and a client with no preference goes to the first.
            scopes_supported: issuers.first().map(|first| first.scopes.clone()).unwrap_or_default(),
            path: format!("{WELL_KNOWN}{path}"),
            origin,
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

    fn is_at(&self, path: &str) -> bool {
        !self.authorization_servers.is_empty() && (path == WELL_KNOWN || path == self.path)
    }
}

impl Issuers {
    /// Serves the metadata at `/.well-known/oauth-protected-resource`, and at that with the endpoint's path after it.
    pub fn router<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        let issuers = self.clone();
        metadata_router(move || issuers.clone())
    }
}

/// [`Issuers::router`] for a host whose issuers change: `current` is asked at each request.
///
/// While there are no issuers, the answer is 404.
pub fn metadata_router<S: Clone + Send + Sync + 'static>(
    current: impl Fn() -> Issuers + Clone + Send + Sync + 'static,
) -> Router<S> {
    let route = get(move |uri: Uri| std::future::ready(answer(&current().resource, uri.path())))
        .options(|| async { (StatusCode::NO_CONTENT, CORS) });
    Router::new().route(WELL_KNOWN, route.clone()).route(&format!("{WELL_KNOWN}/{{*path}}"), route)
}

fn answer(resource: &Resource, path: &str) -> Response {
    if resource.is_at(path) {
        (CORS, Json(resource)).into_response()
    } else {
        (StatusCode::NOT_FOUND, CORS).into_response()
    }
}
