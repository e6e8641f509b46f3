//! Where a client may have its codes sent (RFC 8252, and RFC 9700, section 4.1).

use mullion_wire::client::is_loopback;
use url::Url;

/// A browser handles these itself, and hands them to no app.
const BROWSER_SCHEMES: [&str; 11] = [
    "about",
    "blob",
    "data",
    "file",
    "filesystem",
    "ftp",
    "javascript",
    "vbscript",
    "view-source",
    "ws",
    "wss",
];

/// An error follows the words "a redirect URI".
pub(crate) fn parse(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).map_err(|_| "must be an absolute URI")?;
    if !text.bytes().all(|byte| byte.is_ascii_graphic() && !b"\\*".contains(&byte)) {
        Err("must be in ASCII, with no space, backslash or wildcard")
    } else if url.fragment().is_some() || !url.username().is_empty() || url.password().is_some() {
        Err("may have no fragment, user name or password")
    } else if BROWSER_SCHEMES.contains(&url.scheme()) || url.scheme() == "http" && !is_loopback(&url) {
        Err("must use https, http on loopback, or an app's own scheme")
    } else {
        Ok(url)
    }
}

/// Letter for letter, but for the port on loopback, which a program chooses when it runs.
pub(crate) fn matches(registered: &str, asked: &str) -> bool {
    registered == asked || around_port(registered).is_some_and(|parts| Some(parts) == around_port(asked))
}

fn around_port(text: &str) -> Option<(&str, &str)> {
    let url = parse(text).ok().filter(is_loopback)?;
    let (host, rest) = text.strip_prefix("http://")?.split_at_checked(url.host_str()?.len())?;
    let after_port =
        rest.strip_prefix(':').map_or(rest, |port| port.trim_start_matches(|it: char| it.is_ascii_digit()));
    (Some(host) == url.host_str()).then_some((host, after_port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_goes_to_a_secure_site_or_to_an_app() {
        for uri in [
            "https://a.example/cb?x=1",
            "http://127.0.0.1/cb",
            "http://[::1]:8/",
            "http://localhost:8",
            "editor://mcp/cb",
            "com.example.app:/cb",
        ] {
            assert!(parse(uri).is_ok(), "{uri}");
        }
        for uri in [
            "/cb",
            "http://a.example/cb",
            "http://localhost.a.example/cb",
            "http://localhost@a.example/cb",
            "https://good.example@a.example/",
            "https://a.example\\@good.example/",
            "https://*.a.example/",
            "https://a.example/cb#",
            "JavaScript:alert(1)",
            "java\tscript:alert(1)",
            "data:text/html,x",
            "file:///cb",
        ] {
            assert!(parse(uri).is_err(), "{uri}");
        }
    }

    #[test]
    fn only_a_loopback_port_may_differ() {
        for (registered, asked, is_match) in [
            ("https://a.example/cb", "https://a.example/cb", true),
            ("https://a.example/cb", "https://a.example:8443/cb", false),
            ("https://a.example/cb", "https://A.example/cb", false),
            ("https://a.example/cb", "https://a.example/cb/", false),
            ("https://a.example/cb", "https://a.example/cb?x", false),
            ("http://127.0.0.1/cb", "http://127.0.0.1:5000/cb", true),
            ("http://localhost:1/cb", "http://localhost:2/cb", true),
            ("http://[::1]:1/cb", "http://[::1]/cb", true),
            ("http://127.0.0.1/cb", "http://localhost/cb", false),
            ("http://127.0.0.1/cb", "http://127.0.0.1:5000/x/../cb", false),
            ("http://127.0.0.1/cb", "http://127.0.0.1:1@a.example/cb", false),
            ("http://127.0.0.1/cb", "http://127.0.0.1:99999/cb", false),
            ("http://127.0.0.1/cb", "http://127.0.0.10/cb", false),
        ] {
            assert_eq!(matches(registered, asked), is_match, "{registered} and {asked}");
        }
    }
}
