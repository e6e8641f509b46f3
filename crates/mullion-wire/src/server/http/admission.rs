//! Who may reach the endpoint: the `Host` and `Origin` checks, and authentication.

use std::net::IpAddr;
use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use http::header::{HOST, ORIGIN, RETRY_AFTER, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderValue, StatusCode};

use super::respond;
use super::tls::Tls;
use crate::RpcError;
use crate::server::service::Service;

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// A [`Service`] that can tell who sent an HTTP request.
pub trait Authenticate: Service {
    /// The caller behind `request`. It is asked for every request, before the body is read.
    ///
    /// `peer` is the other end of the connection, if [`serve`](crate::serve) accepted it.
    fn authenticate(
        &self,
        request: &Parts,
        peer: Option<IpAddr>,
    ) -> impl Future<Output = Result<Self::Caller, Refusal>> + Send;

    /// The `WWW-Authenticate` header for a caller that is served, though another credential could give it more.
    fn advice(&self, _caller: &Self::Caller) -> Option<HeaderValue> {
        None
    }

    /// Is told of a request that was refused for its `Host` or `Origin`.
    fn note_refusal(&self, _request: &Parts, _peer: Option<IpAddr>, _refusal: &Refusal) {}
}

/// The names under which the endpoint may be reached, besides the loopback names.
///
/// Checking them keeps a web page from reaching a local server by rebinding a name of its own.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct HttpOptions {
    /// Accepted `Host` headers: `name` on any port, `name:port`, or `*` for all.
    pub hosts: Vec<String>,
    /// Accepted `Origin` headers, such as `https://app.example.com`.
    /// A page that comes from the very host it calls is accepted if that host is listed by name.
    pub origins: Vec<String>,
    /// Set if the server speaks TLS itself.
    #[doc(hidden)]
    pub tls: Option<Arc<dyn Tls>>,
}

impl HttpOptions {
    /// Checks a request's `Host` and `Origin`.
    ///
    /// # Errors
    /// If either is not accepted.
    pub fn check(&self, request: &Parts) -> Result<(), Refusal> {
        let host = match request.headers.get(HOST) {
            Some(host) => host.to_str().ok(),
            None => request.uri.authority().map(|authority| authority.as_str()),
        };
        let host =
            host.ok_or_else(|| Refusal::BadRequest("The Host header is missing or malformed".into()))?;
        let known = is_loopback(host) || self.hosts.iter().any(|accepted| matches_host(accepted, host));
        if !known && !self.hosts.iter().any(|accepted| accepted == "*") {
            return Err(Refusal::Forbidden(format!(
                "The host {host:.200} is not one of this server's names"
            )));
        }
        let accepts = |origin: &str| {
            let authority = origin.strip_prefix("https://").or_else(|| origin.strip_prefix("http://"));
            authority.is_some_and(|authority| {
                is_loopback(authority) || known && authority.eq_ignore_ascii_case(host)
            }) || self.lists(origin)
        };
        match request.headers.get_all(ORIGIN).iter().find(|origin| !origin.to_str().is_ok_and(accepts)) {
            Some(origin) => Err(Refusal::Forbidden(format!("The origin {origin:?} is not accepted"))),
            None => Ok(()),
        }
    }

    pub(crate) fn lists(&self, origin: &str) -> bool {
        self.origins.iter().any(|accepted| accepted.trim_end_matches('/').eq_ignore_ascii_case(origin))
    }
}

fn is_loopback(authority: &str) -> bool {
    LOOPBACK.iter().any(|name| matches_host(name, authority))
}

/// Whether `authority` is `accepted`, with or without a port added.
fn matches_host(accepted: &str, authority: &str) -> bool {
    let Some((name, rest)) = authority.split_at_checked(accepted.len()) else { return false };
    let is_port = |rest: &str| rest.strip_prefix(':').is_some_and(|port| port.parse::<u16>().is_ok());
    name.eq_ignore_ascii_case(accepted) && (rest.is_empty() || is_port(rest))
}

/// Why a request is not served. The client is shown the message.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// 401: the credential is missing or bad.
    #[error("A valid credential is required")]
    Unauthorized {
        /// The `WWW-Authenticate` header, such as `Bearer error="invalid_token"`.
        challenge: String,
    },
    /// 403.
    #[error("{0}")]
    Forbidden(String),
    /// 400.
    #[error("{0}")]
    BadRequest(String),
    /// 503: the answer cannot be known just now.
    #[error("{0}")]
    Unavailable(String),
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, header) = match &self {
            Self::Unauthorized { challenge } => {
                let challenge =
                    HeaderValue::try_from(challenge).unwrap_or(HeaderValue::from_static("Bearer"));
                (StatusCode::UNAUTHORIZED, Some((WWW_AUTHENTICATE, challenge)))
            }
            Self::Forbidden(_) => (StatusCode::FORBIDDEN, None),
            Self::BadRequest(_) => (StatusCode::BAD_REQUEST, None),
            Self::Unavailable(_) => {
                (StatusCode::SERVICE_UNAVAILABLE, Some((RETRY_AFTER, HeaderValue::from(1))))
            }
        };
        let code =
            if status.is_server_error() { RpcError::INTERNAL_ERROR } else { RpcError::INVALID_REQUEST };
        let mut response = *respond::refuse(status, None, &RpcError::new(code, self.to_string()));
        response.headers_mut().extend(header);
        response
    }
}
