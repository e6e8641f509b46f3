//! Client ID metadata documents. Anyone can name one, so it is fetched from public addresses only.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use mullion::Address;
use mullion_wire::client::AddressScope;
use quick_cache::sync::Cache;
use reqwest::header::{CACHE_CONTROL, HeaderMap};
use reqwest::redirect::Policy;
use url::{Host, Url};

use super::rate_limit::RateLimit;
use super::{Client, ClientMetadata};
use crate::fetch;
use crate::server::error::OAuthError;

const MAX_BYTES: usize = 16 << 10;
const MAX_URL_BYTES: usize = 1024;
const LONGEST_KEPT: Duration = Duration::from_secs(10 * 60);
const MAX_KEPT: usize = 1000;

pub(in crate::server) fn is_document_url(client_id: &str) -> bool {
    client_id.starts_with("https://")
}

pub(in crate::server) struct Documents {
    /// Each with the time at which it is stale.
    kept: Cache<String, (Client, Instant)>,
    fetches: RateLimit,
}

impl Default for Documents {
    fn default() -> Self {
        Self { kept: Cache::new(MAX_KEPT), fetches: RateLimit::default() }
    }
}

impl Documents {
    pub async fn get(&self, id: &str, from: Address) -> Result<Client, OAuthError> {
        if let Some((client, _)) = self.kept.get(id).filter(|(_, stale)| Instant::now() < *stale) {
            return Ok(client);
        }
        let unusable = |why: String| {
            OAuthError::invalid_client(format!("the client's metadata document cannot be used: {why}"))
        };
        let url = parse_url(id).map_err(unusable)?;
        if !self.fetches.admits(from) {
            return Err(OAuthError::too_many("too many new clients are asking: try again shortly"));
        }
        let addresses = public_addresses(&url)
            .await
            .ok_or_else(|| unusable("its host has no public address".to_owned()))?;
        let (client, lifetime) = fetch_from(&url, &addresses).await.map_err(unusable)?;
        self.kept.insert(id.to_owned(), (client.clone(), Instant::now() + lifetime));
        Ok(client)
    }
}

fn parse_url(id: &str) -> Result<Url, String> {
    let url = Url::parse(id).ok().filter(|url| {
        // The first test also refuses dot segments, which parsing removes.
        url.as_str() == id && url.path() != "/" && url.fragment().is_none() && !url.authority().contains('@')
    });
    url.filter(|_| id.len() <= MAX_URL_BYTES)
        .ok_or_else(|| "its URL must be in normal form, with a path, and no user or fragment".to_owned())
}

/// `None` unless all are public. A private name answers as an unknown one does.
async fn public_addresses(url: &Url) -> Option<Vec<SocketAddr>> {
    let port = url.port_or_known_default()?;
    let addresses: Vec<SocketAddr> = match url.host()? {
        Host::Domain(name) => tokio::time::timeout(fetch::TIMEOUT, tokio::net::lookup_host((name, port)))
            .await
            .ok()?
            .ok()?
            .collect(),
        Host::Ipv4(address) => vec![(address, port).into()],
        Host::Ipv6(address) => vec![(address, port).into()],
    };
    (!addresses.is_empty()
        && addresses.iter().all(|address| AddressScope::of(address.ip()) == AddressScope::Public))
    .then_some(addresses)
}

/// It connects to `addresses` alone, so neither a second look-up nor a redirect leads elsewhere.
async fn fetch_from(url: &Url, addresses: &[SocketAddr]) -> Result<(Client, Duration), String> {
    let builder = fetch::client_for(url)
        .redirect(Policy::none())
        .no_proxy()
        .resolve_to_addrs(url.host_str().unwrap_or_default(), addresses);
    let response = fetch::send_with(builder, fetch::json_request(url), MAX_BYTES).await?;
    let metadata: ClientMetadata = fetch::json(&response)?;
    if metadata.client_id.as_deref() != Some(url.as_str()) {
        return Err("its client_id is not its own URL".to_owned());
    }
    if metadata.client_name.is_none() {
        return Err("it has no client_name".to_owned());
    }
    let mut others = metadata.token_endpoint_auth_methods_supported.iter().flatten();
    if metadata.token_endpoint_auth_method.as_ref().is_some_and(|method| method != "none")
        && !others.any(|method| method == "none")
    {
        return Err("it must allow the token_endpoint_auth_method none".to_owned());
    }
    Ok((Client::new(metadata).map_err(|error| error.description)?, lifetime(response.headers())))
}

/// How long a response with these headers may be kept.
fn lifetime(headers: &HeaderMap) -> Duration {
    let lines = headers.get_all(CACHE_CONTROL).iter().filter_map(|line| line.to_str().ok());
    let limits = lines.flat_map(|line| line.split(',')).filter_map(|directive| {
        match directive.trim().to_ascii_lowercase().as_str() {
            "no-store" | "no-cache" => Some(0),
            other => other.strip_prefix("max-age=")?.parse().ok(),
        }
    });
    limits.map(Duration::from_secs).fold(LONGEST_KEPT, Duration::min)
}

#[cfg(test)]
mod tests {
    use axum::response::Redirect;
    use axum::routing::get;
    use axum::{Json, Router};
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_document_is_read_from_the_checked_address_and_must_be_its_own() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let site = format!("http://localhost:{}", address.port());
        let document = |path: &str, name: &str, method: &str| {
            let uris = ["http://127.0.0.1/cb"];
            get(Json(
                json!({"client_id": format!("{site}{path}"), "client_name": name, "redirect_uris": uris, "token_endpoint_auth_method": method}),
            ))
        };
        let routes = Router::new()
            .route("/own", document("/own", "An\n\u{202e}editor", "none"))
            .route("/copied", document("/own", "Editor", "none"))
            .route("/secret", document("/secret", "Editor", "client_secret_basic"))
            .route("/long", document("/long", &"x".repeat(MAX_BYTES), "none"))
            .route("/nameless", get(Json(json!({"client_id": format!("{site}/nameless")}))))
            .route("/moved", get(async || Redirect::to("/own")));
        tokio::spawn(async { axum::serve(listener, routes).await });

        let fetch =
            async |path: &str| fetch_from(&format!("{site}{path}").parse().unwrap(), &[address]).await;
        assert_eq!(fetch("/own").await.unwrap().0.name, "An \\u202eeditor");
        for (path, why) in [
            ("/copied", "its own URL"),
            ("/secret", "method none"),
            ("/long", "over 16384"),
            ("/nameless", "no client_name"),
            ("/moved", "303"),
        ] {
            assert!(fetch(path).await.err().unwrap().contains(why), "{path}");
        }
    }

    #[test]
    fn a_document_is_kept_no_longer_than_it_says() {
        for (header, seconds) in
            [("public", 600), ("public, Max-Age=30", 30), ("max-age=86400", 600), ("no-store", 0)]
        {
            let headers = HeaderMap::from_iter([(CACHE_CONTROL, header.parse().unwrap())]);
            assert_eq!(lifetime(&headers).as_secs(), seconds, "{header}");
        }
    }

    #[test]
    fn a_documents_url_is_plain() {
        assert!(parse_url("https://a.example/client.json").is_ok());
        for id in [
            "https://a.example",
            "https://a.example/",
            "https://a.example/a/../b",
            "https://u@a.example/b",
            "https://a.example/b#c",
        ] {
            assert!(parse_url(id).is_err(), "{id}");
        }
    }
}
