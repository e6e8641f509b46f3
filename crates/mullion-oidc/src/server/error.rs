//! What a client is told when it is refused (RFC 6749, section 5.2).

use std::fmt::Display;

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub(crate) struct OAuthError {
    #[serde(skip)]
    pub status: StatusCode,
    #[serde(rename = "error")]
    pub code: &'static str,
    #[serde(rename = "error_description")]
    pub description: String,
}

impl OAuthError {
    pub fn new(code: &'static str, description: impl Into<String>) -> Self {
        let is_not_allowed = |character| !matches!(character, ' '..='~') || "\"\\".contains(character);
        Self {
            status: StatusCode::BAD_REQUEST,
            code,
            description: description.into().replace(is_not_allowed, "'"),
        }
    }

    pub fn invalid_request(description: impl Into<String>) -> Self {
        Self::new("invalid_request", description)
    }

    pub fn invalid_grant(description: impl Into<String>) -> Self {
        Self::new("invalid_grant", description)
    }

    pub fn invalid_client(description: impl Into<String>) -> Self {
        Self { status: StatusCode::UNAUTHORIZED, ..Self::new("invalid_client", description) }
    }

    pub fn access_denied(description: impl Into<String>) -> Self {
        Self { status: StatusCode::FORBIDDEN, ..Self::new("access_denied", description) }
    }

    pub fn switched_off() -> Self {
        Self {
            status: StatusCode::NOT_FOUND,
            ..Self::invalid_request("this server does not sign clients in itself")
        }
    }

    pub fn too_many(description: &str) -> Self {
        Self { status: StatusCode::TOO_MANY_REQUESTS, ..Self::unavailable(description) }
    }

    pub fn unavailable(description: impl Into<String>) -> Self {
        Self { status: StatusCode::SERVICE_UNAVAILABLE, ..Self::new("temporarily_unavailable", description) }
    }

    /// The cause is only logged.
    pub fn failed(cause: impl Display) -> Self {
        tracing::warn!(%cause, "the authorization server could not answer");
        Self::unavailable("the server cannot answer just now, and its log has the cause")
    }
}

impl From<mullion::store::Error> for OAuthError {
    fn from(error: mullion::store::Error) -> Self {
        Self::failed(error)
    }
}

impl IntoResponse for OAuthError {
    fn into_response(self) -> Response {
        let header = match self.status {
            StatusCode::UNAUTHORIZED => Some([(WWW_AUTHENTICATE, "Basic realm=\"mullion\"")]),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Some([(RETRY_AFTER, "5")]),
            _ => None,
        };
        (self.status, header, Json(self)).into_response()
    }
}
