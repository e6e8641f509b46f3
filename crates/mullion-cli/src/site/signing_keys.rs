//! `/.well-known/jwks.json`: the public keys that upstreams verify callers' identities with.

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use http::StatusCode;
use http::header::CACHE_CONTROL;
use mullion_upstream::credentials::Vault;

/// It is served under any `Host`, since upstreams often know the gateway by another name than clients do.
pub(super) fn routes(vault: Vault) -> Router {
    Router::new().route("/.well-known/jwks.json", get(key_set)).with_state(vault)
}

async fn key_set(State(vault): State<Vault>) -> Response {
    match async { vault.signing_keys()?.key_set().await }.await {
        Ok(keys) => ([(CACHE_CONTROL, "public, max-age=60")], Json(keys)).into_response(),
        // The app that needs the keys reports the cause.
        Err(_) => {
            (StatusCode::SERVICE_UNAVAILABLE, "The signing keys cannot be read just now.\n").into_response()
        }
    }
}
