//! Lets a page from an accepted origin call the endpoint, and read its responses.
//!
//! Credentials are not allowed: a page sends its own bearer token, never the browser's cookies.

use axum::response::Response;
use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS,
    ACCESS_CONTROL_REQUEST_METHOD, ORIGIN, VARY,
};
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};

use super::respond;

const EXPOSED_HEADERS: &str = "Mcp-Session-Id, MCP-Protocol-Version, WWW-Authenticate, Retry-After";
const PREFLIGHT_CACHE_SECONDS: u32 = 600;

/// The answer to a preflight, if `request` is one. A browser sends it with no credential.
pub(crate) fn preflight(request: &Parts) -> Option<Response> {
    let has = |name| request.headers.contains_key(name);
    if request.method != Method::OPTIONS || !has(ORIGIN) || !has(ACCESS_CONTROL_REQUEST_METHOD) {
        return None;
    }
    let mut response = respond::empty(StatusCode::NO_CONTENT);
    let headers = response.headers_mut();
    headers.insert(ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, DELETE"));
    // `Mcp-Param-*` headers are named by the tools, so no fixed list would do.
    for requested in request.headers.get_all(ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.append(ACCESS_CONTROL_ALLOW_HEADERS, requested.clone());
    }
    headers.insert(ACCESS_CONTROL_MAX_AGE, PREFLIGHT_CACHE_SECONDS.into());
    Some(response)
}

/// Lets `origin`, which has been accepted, read `response`.
pub(crate) fn allow(response: &mut Response, origin: HeaderValue) {
    let headers = response.headers_mut();
    headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    headers.insert(ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static(EXPOSED_HEADERS));
    headers.insert(VARY, HeaderValue::from_static("Origin"));
}
