//! Where a server is reached.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use mullion::wire::HttpOptions;
use url::Url;

use crate::config::{HttpUrl, ServerConfig};
use crate::failure::Outcome;

pub(crate) struct Address {
    /// What all paths are below, as clients know it. It ends with a slash.
    pub root: Url,
    /// The names that are answered to, besides the loopback ones.
    pub names: HttpOptions,
}

impl Address {
    pub fn new(server: &ServerConfig, bound: SocketAddr) -> Outcome<Self> {
        let mut root = match &server.public_url {
            Some(HttpUrl(url)) => url.clone(),
            None => format!("{}://{}", server.scheme(), connectable(bound)).parse()?,
        };
        // People also write the URL that they give to clients.
        let path = root.path().trim_end_matches('/');
        root.set_path(&format!("{}/", path.strip_suffix("/mcp").unwrap_or(path)));

        let mut names = HttpOptions::default();
        let public = server.public_url.iter().chain(&server.replica_url).filter_map(|url| url.0.host_str());
        names.hosts.extend(server.allowed_hosts.iter().cloned().chain(public.map(str::to_owned)));
        names.hosts.extend((!bound.ip().is_unspecified()).then(|| bound.to_string()));
        let pages = server.allowed_origins.iter().chain(&server.public_url);
        names.origins.extend(pages.map(|url| url.0.origin().ascii_serialization()));
        Ok(Self { root, names })
    }

    pub fn endpoint(&self) -> Outcome<Url> {
        Ok(self.root.join("mcp")?)
    }
}

/// No client can connect to "every address".
fn connectable(bound: SocketAddr) -> SocketAddr {
    match bound {
        SocketAddr::V4(any) if any.ip().is_unspecified() => (Ipv4Addr::LOCALHOST, any.port()).into(),
        SocketAddr::V6(any) if any.ip().is_unspecified() => (Ipv6Addr::LOCALHOST, any.port()).into(),
        bound => bound,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_endpoint_is_below_the_public_url_or_else_the_bound_address() {
        for (public_url, bound, endpoint) in [
            (None, "127.0.0.1:7420", "http://127.0.0.1:7420/mcp"),
            (None, "0.0.0.0:7420", "http://127.0.0.1:7420/mcp"),
            (None, "[::]:7420", "http://[::1]:7420/mcp"),
            (Some("https://mcp.example.com"), "0.0.0.0:7420", "https://mcp.example.com/mcp"),
            (Some("https://example.com/mcp/"), "0.0.0.0:7420", "https://example.com/mcp"),
            (Some("https://example.com/tools"), "0.0.0.0:7420", "https://example.com/tools/mcp"),
        ] {
            let server =
                ServerConfig { public_url: public_url.map(|url| url.parse().unwrap()), ..Default::default() };
            let address = Address::new(&server, bound.parse().unwrap()).unwrap();
            assert_eq!(address.endpoint().unwrap().as_str(), endpoint);
        }
    }
}
