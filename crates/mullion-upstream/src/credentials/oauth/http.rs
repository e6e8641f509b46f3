//! Requests to URLs that an upstream has named, and which it must not be able to point at a private address.

use std::collections::HashSet;
use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use http::StatusCode;
use mullion::provider::BoxFuture;
use mullion_wire::client::{AddressScope, is_loopback};
use oauth2::{AsyncHttpClient, HttpRequest, HttpResponse};
use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::redirect::Policy;
use reqwest::{Client, Method, RequestBuilder, Response};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::sync::OnceCell;
use url::{Host, Url};

use super::error::{OAuthError, Result, failed};

const MAX_BODY_BYTES: usize = 1 << 20;
const MAX_REDIRECTS: usize = 5;
const NOT_PUBLIC: &str = "is not a public address. For a private network, set `private_network = true`";

pub struct Http {
    resolver: Arc<CheckingResolver>,
    /// Needs neither a proxy nor the system's certificates, which are slow to read.
    plain_loopback: OnceCell<Client>,
    tls: OnceCell<Client>,
}

/// Allows public addresses, and those that are no nearer than the upstream's own, as it is written in its URL.
#[derive(Clone, Copy)]
struct AddressPolicy {
    upstream: Option<IpAddr>,
    allows_loopback: bool,
    allows_private: bool,
}

impl AddressPolicy {
    fn new(url: &Url, private_network: bool) -> Self {
        let upstream = literal_address(url);
        let allows_private = private_network || upstream.map(AddressScope::of) == Some(AddressScope::Private);
        let is_local_name = url.domain().is_some_and(|name| name.ends_with(".localhost"));
        Self { upstream, allows_loopback: is_loopback(url) || is_local_name, allows_private }
    }

    /// A name passes here, and is checked when it is resolved.
    fn allows_url(self, url: &Url) -> bool {
        literal_address(url).is_none_or(|address| self.upstream == Some(address) || self.allows(address))
    }

    fn allows(self, address: IpAddr) -> bool {
        match AddressScope::of(address) {
            AddressScope::Public => true,
            AddressScope::Loopback => self.allows_loopback,
            AddressScope::Private => self.allows_private,
            AddressScope::Special => false,
        }
    }
}

fn literal_address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

/// Checks the addresses of the hosts that were asked for. Any other name is a proxy's.
struct CheckingResolver {
    policy: AddressPolicy,
    hosts: Mutex<HashSet<String>>,
}

impl Resolve for CheckingResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let (policy, host) = (self.policy, name.as_str().to_owned());
        let is_proxy = !self.hosts.lock().contains(&host);
        Box::pin(async move {
            let found = tokio::net::lookup_host((host.as_str(), 0)).await?;
            let allowed: Vec<SocketAddr> = found.filter(|it| is_proxy || policy.allows(it.ip())).collect();
            if allowed.is_empty() {
                return Err(format!("{host} {NOT_PUBLIC}").into());
            }
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}

impl Http {
    pub fn new(upstream: &Url, private_network: bool) -> Self {
        let policy = AddressPolicy::new(upstream, private_network);
        let resolver = Arc::new(CheckingResolver { policy, hosts: Mutex::default() });
        Self { resolver, plain_loopback: OnceCell::new(), tls: OnceCell::new() }
    }

    pub async fn request(&self, method: Method, url: &str) -> Result<RequestBuilder> {
        let url = secure_url(url)?;
        let host = url.host_str().unwrap_or_default().to_owned();
        if !self.resolver.policy.allows_url(&url) {
            return Err(failed(format!("{host} {NOT_PUBLIC}")));
        }
        self.resolver.hosts.lock().insert(host);
        let client = match url.scheme() {
            "http" => {
                self.plain_loopback
                    .get_or_try_init(async || self.builder().no_proxy().tls_certs_only([]).build())
                    .await
            }
            _ => self.tls.get_or_try_init(async || self.builder().build()).await,
        };
        Ok(client?.request(method, url))
    }

    /// The JSON document at `url`, or `None` if there is no such document. A server in trouble is an error.
    pub async fn document<T: DeserializeOwned>(&self, url: &Url) -> Result<Option<T>> {
        let request = self.request(Method::GET, url.as_str()).await?;
        let response = request.header(http::header::ACCEPT, "application/json").send().await?;
        match response.status() {
            status if status.is_success() => Ok(serde_json::from_slice(&read_body(response).await?).ok()),
            status if status.is_server_error() || matches!(status.as_u16(), 408 | 425 | 429) => {
                Err(failed(format!("{url} answered HTTP {status}")))
            }
            _ => Ok(None),
        }
    }

    fn builder(&self) -> reqwest::ClientBuilder {
        let within_origin = Policy::custom(|attempt| {
            let is_same_origin = attempt.previous().iter().all(|it| it.origin() == attempt.url().origin());
            if is_same_origin && attempt.previous().len() <= MAX_REDIRECTS {
                attempt.follow()
            } else {
                attempt.stop()
            }
        });
        Client::builder()
            .user_agent(concat!("mullion/", env!("CARGO_PKG_VERSION")))
            .referer(false)
            .redirect(within_origin)
            .dns_resolver(self.resolver.clone())
    }
}

/// Sends `oauth2`'s token requests.
impl<'a> AsyncHttpClient<'a> for Http {
    type Error = OAuthError;
    type Future = BoxFuture<'a, Result<HttpResponse>>;

    fn call(&'a self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            let (head, body) = request.into_parts();
            let request = self.request(head.method, &head.uri.to_string()).await?;
            let response = request.headers(head.headers).body(body).send().await?;
            let (status, body) = (response.status(), read_body(response).await?);
            // `oauth2` takes 200 for tokens and all else for an error, but real servers send tokens with 201 and errors with 200.
            let status = match serde_json::from_slice::<ReplyMembers>(&body) {
                Ok(ReplyMembers { access_token: Some(_), .. }) if status.is_success() => StatusCode::OK,
                Ok(ReplyMembers { error: Some(_), .. }) => StatusCode::BAD_REQUEST,
                _ => return Err(failed(format!("the token endpoint answered HTTP {status} with no token"))),
            };
            let mut response = HttpResponse::new(body);
            *response.status_mut() = status;
            Ok(response)
        })
    }
}

/// The members that tell tokens from an error.
#[derive(Deserialize)]
struct ReplyMembers {
    access_token: Option<IgnoredAny>,
    error: Option<IgnoredAny>,
}

pub async fn read_body(mut response: Response) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > MAX_BODY_BYTES {
            return Err(failed(format!("a reply is larger than {MAX_BODY_BYTES} bytes")));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// `text` as a URL that a secret may be sent to.
pub fn secure_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).map_err(|error| failed(format!("`{text}` is no URL: {error}")))?;
    if url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url)) {
        return Ok(url);
    }
    let (scheme, host) = (url.scheme(), url.host_str().unwrap_or_default());
    Err(failed(format!("{scheme}://{host} is neither https nor on loopback")))
}

impl From<reqwest::Error> for OAuthError {
    fn from(error: reqwest::Error) -> Self {
        let server =
            error.url().map_or_else(|| "the server".to_owned(), |url| url.origin().ascii_serialization());
        let error = error.without_url();
        let first_cause = std::iter::successors(Some(&error as &dyn Error), |it| (*it).source()).last();
        failed(format!("a request to {server} failed: {}", first_cause.unwrap_or(&error)))
    }
}
