//! What monitors ask: `/healthz`, `/readyz` and `/metrics`.

use std::net::SocketAddr;

use axum::Router;
use axum::extract::{ConnectInfo, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::header::{ACCEPT, CONNECTION, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{StatusCode, Version};
use mullion::Endpoint;
use mullion::wire::HttpOptions;

use crate::config::Sha256;
use crate::gateway::{Gateway, SharedCondition};
use crate::status::why_unready;
use crate::telemetry::metrics::Format;

const PROXY_HEADERS: [&str; 4] = ["forwarded", "via", "x-forwarded-for", "x-real-ip"];

#[derive(Clone)]
struct ProbeState {
    endpoint: Endpoint,
    condition: SharedCondition,
    metrics_key: Option<Sha256>,
}

pub(super) fn routes(gateway: &Gateway) -> Router {
    let metrics_key =
        gateway.loaded.config.telemetry.metrics_key.as_ref().map(|key| Sha256::of(key.expose()));
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(scrape))
        .with_state(ProbeState {
            endpoint: gateway.endpoint.clone(),
            condition: gateway.condition.clone(),
            metrics_key,
        })
}

/// A rejected config leaves it ready: every replica has the same edit, and the last good config still works.
async fn readiness(State(ProbeState { endpoint, condition, .. }): State<ProbeState>) -> (StatusCode, String) {
    match why_unready(&endpoint, &condition) {
        None => (StatusCode::OK, "ready\n".to_owned()),
        Some(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {why}\n")),
    }
}

/// Metrics name every app, which callers must not learn. The key is not a user's, so it works while the store is down.
async fn scrape(State(state): State<ProbeState>, request: Parts) -> Response {
    let ProbeState { endpoint, condition, metrics_key } = state;
    match metrics_key {
        Some(key) if super::bearer(&request).map(Sha256::of) != Some(key) => {
            let challenge = [(WWW_AUTHENTICATE, r#"Bearer realm="mullion-metrics""#)];
            (StatusCode::UNAUTHORIZED, challenge, "Send the `metrics_key` as a bearer token.\n")
                .into_response()
        }
        None if !is_local(&request) => {
            let advice = "Metrics are for this machine alone, unless [telemetry] has a `metrics_key`.\n";
            (StatusCode::FORBIDDEN, advice).into_response()
        }
        _ => {
            let accept = request.headers.get(ACCEPT).and_then(|value| value.to_str().ok());
            let format = Format::accepted(accept.unwrap_or_default());
            let text = format.encode(&endpoint, &condition).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
            ([(CONTENT_TYPE, format.media_type())], text).into_response()
        }
    }
}

/// Whether a program on this machine asks, and not for someone else as a proxy or a browser does.
fn is_local(request: &Parts) -> bool {
    let peer = request.extensions.get::<ConnectInfo<SocketAddr>>();
    peer.is_some_and(|peer| peer.ip().to_canonical().is_loopback())
        && HttpOptions::default().check(request).is_ok()
        && !PROXY_HEADERS.iter().any(|name| request.headers.contains_key(*name))
        && !is_from_plain_nginx(request)
}

/// A bare `proxy_pass` adds no header and sends a loopback `Host`. No scraper speaks HTTP/1.0 in this way.
fn is_from_plain_nginx(request: &Parts) -> bool {
    request.version == Version::HTTP_10
        && request.headers.get(CONNECTION).is_some_and(|value| value == "close")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_direct_request_from_loopback_is_local() {
        for (peer, header, expected) in [
            ("127.0.0.1:1", ("accept", "*/*"), true),
            ("[::ffff:127.0.0.1]:1", ("accept", "*/*"), true),
            ("192.0.2.1:1", ("accept", "*/*"), false),
            ("127.0.0.1:1", ("host", "mcp.example.com"), false),
            ("127.0.0.1:1", ("x-forwarded-for", "192.0.2.1"), false),
        ] {
            let peer = ConnectInfo(peer.parse::<SocketAddr>().unwrap());
            let request =
                http::Request::get("http://localhost/metrics").header(header.0, header.1).extension(peer);
            assert_eq!(is_local(&request.body(()).unwrap().into_parts().0), expected, "{peer:?} {header:?}");
        }
        let peer = ConnectInfo(SocketAddr::from(([127, 0, 0, 1], 1)));
        let proxied = http::Request::get("http://localhost/metrics")
            .version(Version::HTTP_10)
            .header(CONNECTION, "close");
        assert!(!is_local(&proxied.extension(peer).body(()).unwrap().into_parts().0));
    }
}
