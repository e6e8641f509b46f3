//! Entry points for a fuzzer. No part of the API.

use mullion_wire::client::is_loopback;
use url::{Url, form_urlencoded};

use crate::resource::ResourceMetadata;
use crate::server::clients::redirect_uri;
use crate::server::parameters::Parameters;

/// Reads `text` as a query, and as the value of one parameter.
///
/// # Panics
/// If a value does not stay one value, or a resource on another host is taken for the endpoint.
pub fn parameters(text: &str) {
    let encoded = form_urlencoded::Serializer::new(String::new()).append_pair("state", text).finish();
    let expected = (!text.is_empty()).then_some(text);
    assert_eq!(Parameters::parse(encoded.as_bytes()).optional("state").ok(), Some(expected));
    let twice = Parameters::parse(format!("{encoded}&{encoded}").as_bytes());
    assert!(twice.required("state").is_err());

    let Ok(endpoint) = Url::parse("http://127.0.0.1:7420/mcp") else { return };
    let own = ResourceMetadata::new(&endpoint, &[], true);
    if Parameters::parse(text.as_bytes()).check_resource(&own).is_ok() {
        let pairs = form_urlencoded::parse(text.as_bytes());
        for (_, resource) in pairs.filter(|(name, value)| name == "resource" && !value.is_empty()) {
            assert!(Url::parse(&resource).is_ok_and(|url| is_loopback(&url) && url.port() == Some(7420)));
        }
    }
}

/// Compares the redirect URI that a client asks for with the one that it has registered.
///
/// # Panics
/// If they match, and differ in more than a port on loopback.
pub fn redirect_uris(registered: &str, asked: &str) {
    let Ok(own) = redirect_uri::parse(registered) else { return };
    assert!(own.scheme() != "http" || is_loopback(&own));
    if redirect_uri::matches(registered, asked) {
        let without_port = |mut url: Url| {
            if is_loopback(&url) {
                let _ = url.set_port(None);
            }
            url
        };
        assert_eq!(redirect_uri::parse(asked).map(without_port), Ok(without_port(own)));
    }
}
