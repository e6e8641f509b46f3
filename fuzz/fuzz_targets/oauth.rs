//! The authorization server's parameters and redirect URIs, and an upstream's `WWW-Authenticate` header.

#![no_main]

use http::header::WWW_AUTHENTICATE;
use http::{HeaderMap, HeaderValue, StatusCode};
use mullion_wire::client::Challenge;

fn challenge(header: &str) -> Option<Challenge> {
    let header = HeaderValue::from_bytes(header.as_bytes()).ok()?;
    Challenge::of(StatusCode::UNAUTHORIZED, &HeaderMap::from_iter([(WWW_AUTHENTICATE, header)]))
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    mullion_oidc::fuzzing::parameters(text);
    if let Some((registered, asked)) = text.split_once('\n') {
        mullion_oidc::fuzzing::redirect_uris(registered, asked);
    }

    if let Some(found) = challenge(text).filter(|_| !text.to_ascii_lowercase().contains("bearer")) {
        assert_eq!((found.error, found.scope, found.resource_metadata), (None, None, None));
    }
    // What is quoted stays one value.
    let quoted = text.replace('\\', r"\\").replace('"', "\\\"");
    if let Some(found) = challenge(&format!(r#"Basic realm="{quoted}", Bearer scope="{quoted}", error=e"#)) {
        assert_eq!(found.scope.as_deref(), Some(text));
        assert_eq!((found.error.as_deref(), found.resource_metadata), (Some("e"), None));
    }
});
