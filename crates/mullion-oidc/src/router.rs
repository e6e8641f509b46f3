//! Serving the protected-resource metadata.

use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};

use crate::issuers::Issuers;
use crate::resource::{ResourceMetadata, WELL_KNOWN};

/// For what takes no cookie, so that a client in any page may ask for it.
pub(crate) const CORS: [(header::HeaderName, &str); 2] =
    [(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"), (header::ACCESS_CONTROL_ALLOW_HEADERS, "*, authorization")];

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
    let route = get(move |uri: Uri, headers: HeaderMap| {
        let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
        std::future::ready(respond(&current().resource.at_host(host), uri.path()))
    })
    .options(|| async { (StatusCode::NO_CONTENT, CORS) });
    Router::new().route(WELL_KNOWN, route.clone()).route(&format!("{WELL_KNOWN}/{{*path}}"), route)
}

fn respond(resource: &ResourceMetadata, path: &str) -> Response {
    if resource.is_at(path) {
        (CORS, Json(resource)).into_response()
    } else {
        (StatusCode::NOT_FOUND, CORS).into_response()
    }
}
