//! Which URLs an issuer may have.

use mullion_wire::client::is_loopback;
use url::Url;

/// Parses an issuer identifier: a URL that can be trusted in transit, and compared as text.
pub(crate) fn parse_issuer(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).map_err(|_| "it must be a URL, such as https://login.example.com")?;
    if text.contains(|c: char| c.is_whitespace() || c.is_control()) {
        Err("it holds a space or a control character")
    } else if !is_secure(&url) {
        Err("it must start with https://, or with http:// on loopback")
    } else if url.query().is_some() || url.fragment().is_some() {
        Err("it may have no query and no fragment")
    } else if !url.username().is_empty() || url.password().is_some() {
        Err("it may hold no user name or password")
    } else if url.path().contains("/.well-known/") {
        Err("it must be the issuer itself: leave out /.well-known/ and what follows")
    } else {
        Ok(url)
    }
}

/// Whether `issuer` may send Mullion, or a browser, to `url`.
pub(crate) fn may_refer(issuer: &Url, url: &Url) -> bool {
    is_secure(url) && (is_loopback(issuer) || !is_loopback(url))
}

pub(crate) fn is_secure(url: &Url) -> bool {
    url.scheme() == "https" || url.scheme() == "http" && is_loopback(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_issuer_refers_only_to_urls_as_safe_as_its_own() {
        for (issuer, url, allowed) in [
            ("https://login.example.com", "https://keys.example.net/jwks", true),
            ("https://login.example.com", "http://login.example.com/jwks", false),
            ("https://login.example.com", "http://127.0.0.1/jwks", false),
            ("https://login.example.com", "javascript:alert(1)", false),
            ("http://localhost:8080", "http://[::1]:8080/jwks", true),
            ("http://localhost:8080", "http://keys.example.net/jwks", false),
        ] {
            assert_eq!(
                may_refer(&issuer.parse().unwrap(), &url.parse().unwrap()),
                allowed,
                "{issuer} to {url}"
            );
        }
    }
}
