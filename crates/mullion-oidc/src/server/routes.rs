//! The endpoints that a client calls without a browser.

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, PRAGMA};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mullion::Address;
use mullion::store::Actor;
use mullion_wire::background;
use percent_encoding::percent_decode_str;
use serde_json::json;

use super::AuthorizationServer;
use super::clients::{AUTH_METHODS, Client};
use super::error::OAuthError;
use super::parameters::Parameters;
use super::token::TokenRequest;
use crate::router::CORS;

/// Room for the longest access token.
const MAX_BODY_BYTES: usize = 80 << 10;

impl AuthorizationServer {
    /// Serves `/.well-known/oauth-authorization-server`, `/oauth/register`, `/oauth/token` and `/oauth/revoke`.
    pub fn router<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        let preflight = async || StatusCode::NO_CONTENT;
        let add_headers =
            async |response: Response| (CORS, [(CACHE_CONTROL, "no-store"), (PRAGMA, "no-cache")], response);
        Router::new()
            .route("/.well-known/oauth-authorization-server", get(metadata).options(preflight))
            .route("/oauth/register", post(register).options(preflight))
            .route("/oauth/token", post(token).options(preflight))
            .route("/oauth/revoke", post(revoke).options(preflight))
            .route_layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .route_layer(map_response(add_headers))
            .with_state(self.clone())
    }
}

/// RFC 8414.
async fn metadata(State(server): State<AuthorizationServer>) -> Result<impl IntoResponse, OAuthError> {
    let issuers = server.issuers()?;
    let issuer = &issuers.resource.origin;
    Ok(Json(json!({
        "issuer": issuer,
        "authorization_endpoint": format!("{issuer}/oauth/authorize"),
        "token_endpoint": format!("{issuer}/oauth/token"),
        "registration_endpoint": format!("{issuer}/oauth/register"),
        "revocation_endpoint": format!("{issuer}/oauth/revoke"),
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": ["authorization_code", "refresh_token"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": AUTH_METHODS,
        "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
        "authorization_response_iss_parameter_supported": true,
        "client_id_metadata_document_supported": issuers.fetches_client_documents,
    })))
}

async fn register(
    State(server): State<AuthorizationServer>,
    request: Parts,
    body: Bytes,
) -> Result<impl IntoResponse, OAuthError> {
    server.issuers()?;
    let registration = server.clients.register(server.store()?, &body, Address::of(&request)).await?;
    Ok((StatusCode::CREATED, Json(registration)))
}

async fn token(
    State(server): State<AuthorizationServer>,
    request: Parts,
    body: Bytes,
) -> Result<impl IntoResponse, OAuthError> {
    let tokens = async {
        let asked = authenticate(server.clone(), &request, &body).await?;
        // A task of its own, so that a client that hangs up does not lose what the issuer has given.
        background::detached(asked.tokens()).await.map_err(OAuthError::failed)?
    };
    tokens.await.map(Json).inspect_err(|error| {
        if [StatusCode::BAD_REQUEST, StatusCode::UNAUTHORIZED].contains(&error.status) {
            server.endpoint.note_refusal(&request, Actor::new("", "oauth"), error.code, &error.description);
        }
    })
}

async fn revoke(
    State(server): State<AuthorizationServer>,
    request: Parts,
    body: Bytes,
) -> Result<(), OAuthError> {
    authenticate(server, &request, &body).await?.revoke().await
}

async fn authenticate(
    server: AuthorizationServer,
    request: &Parts,
    body: &[u8],
) -> Result<TokenRequest, OAuthError> {
    let (issuers, parameters) = (server.issuers()?, Parameters::parse(body));
    let (in_form, secret_in_form) =
        (parameters.optional("client_id")?, parameters.optional("client_secret")?);
    let (client_id, secret) = match (basic_credentials(&request.headers), in_form) {
        (Some((id, secret)), _) if in_form.is_none_or(|in_form| in_form == id) => (id, Some(secret)),
        (None, Some(id)) => (id.to_owned(), secret_in_form.map(str::to_owned)),
        _ => {
            return Err(OAuthError::invalid_client(
                "the request must name one client_id, in a form or by HTTP Basic",
            ));
        }
    };
    Client::authenticate(server.store()?, &client_id, secret.as_deref()).await?;
    Ok(TokenRequest { server, issuers, client_id, parameters, from: Address::of(request) })
}

fn basic_credentials(headers: &HeaderMap) -> Option<(String, String)> {
    let (scheme, encoded) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let pair = String::from_utf8(STANDARD.decode(encoded.trim()).ok()?)
        .ok()
        .filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    let (id, secret) = pair.rsplit_once(':')?;
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((decoded(id), decoded(secret)))
}
