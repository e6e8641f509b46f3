//! Where a request came from.

use std::net::IpAddr;

/// Where an HTTP request came from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Address {
    /// The other end of the connection: the client, or a proxy.
    pub peer: Option<IpAddr>,
    /// The last entry of `X-Forwarded-For`. A client can write it too, unless a proxy that sets it is the only way in.
    pub forwarded_for: Option<IpAddr>,
}

#[cfg(feature = "http")]
impl Address {
    /// That of `request`. The peer is known if its extensions have axum's `ConnectInfo<SocketAddr>`.
    pub fn of(request: &http::request::Parts) -> Self {
        Self::with_peer(request, None)
    }

    pub(crate) fn with_peer(request: &http::request::Parts, peer: Option<IpAddr>) -> Self {
        use std::net::SocketAddr;

        static FORWARDED_FOR: http::HeaderName = http::HeaderName::from_static("x-forwarded-for");
        let of_host = || request.extensions.get::<axum::extract::ConnectInfo<SocketAddr>>().map(|it| it.ip());
        let last_hop = request.headers.get_all(&FORWARDED_FOR).iter().next_back().and_then(|hops| {
            let hop = hops.to_str().ok()?.rsplit(',').next()?.trim();
            // Some proxies add the port.
            hop.parse().ok().or_else(|| Some(hop.parse::<SocketAddr>().ok()?.ip()))
        });
        Self { peer: peer.or_else(of_host).map(|peer| peer.to_canonical()), forwarded_for: last_hop }
    }
}
