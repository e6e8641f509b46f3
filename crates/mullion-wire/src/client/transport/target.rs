//! An HTTP server's address and credentials, and how a request is sent to it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_ENCODING, CONTENT_TYPE, COOKIE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use reqwest::redirect::Policy;
use reqwest::{ClientBuilder, Response};
use url::{Host, Url};

use super::body::{EVENT_STREAM, broken, describe, is_event_stream, read_body_for};
use super::challenge::Challenge;
use super::cookies::CookieJar;
use super::credentials::Credentials;
use super::status;
use crate::client::error::ClientError;
use crate::concurrency::Backlog;

const MAX_REDIRECTS: usize = 5;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Node and uvicorn close an idle connection after five seconds, and a call sent just then cannot be repeated.
const POOL_IDLE: Duration = Duration::from_secs(4);

/// Where a server is. Its clones share one pool of connections.
#[derive(Clone)]
pub struct HttpTarget {
    pub(crate) url: Url,
    pub(crate) sse_only: bool,
    pool: reqwest::Client,
    credentials: Option<Arc<dyn Credentials>>,
    /// Only an MCP client has one.
    cookies: Option<Arc<CookieJar>>,
}

impl HttpTarget {
    /// The server at an `http` or `https` URL.
    pub fn new(url: &str) -> Result<Self, ClientError> {
        let url = Url::parse(url).map_err(invalid_url)?;
        let origin = url.origin();
        // Any other redirect would turn a POST into a GET, or hand the credentials to another server.
        let redirects = Policy::custom(move |attempt| {
            let keeps_method = matches!(attempt.status().as_u16(), 307 | 308);
            let is_safe = keeps_method && attempt.url().origin() == origin;
            if is_safe && attempt.previous().len() <= MAX_REDIRECTS {
                attempt.follow()
            } else {
                attempt.stop()
            }
        });
        let pool = client_for(&url)?.redirect(redirects).referer(false).pool_idle_timeout(POOL_IDLE);
        let pool = pool.build().map_err(|error| ClientError::Unreachable(describe(error)))?;
        Ok(Self { url, sse_only: false, pool, credentials: None, cookies: None })
    }

    /// Sends these credentials with every request.
    pub fn with_credentials(self, credentials: Arc<dyn Credentials>) -> Self {
        Self { credentials: Some(credentials), ..self }
    }

    /// Speaks HTTP+SSE, without trying Streamable HTTP first.
    pub fn sse_only(self) -> Self {
        Self { sse_only: true, ..self }
    }

    pub(crate) fn with_new_cookie_jar(self) -> Self {
        Self { cookies: Some(Arc::default()), ..self }
    }

    /// Sends a request that is not MCP. Gives the reply with its body decoded, once `backlog` has room for it.
    pub async fn exchange(
        &self,
        method: Method,
        url: &Url,
        headers: HeaderMap,
        body: Option<&Bytes>,
        max_bytes: usize,
        backlog: &Backlog,
    ) -> Result<http::Response<Bytes>, ClientError> {
        // The length in a reply to HEAD is that of a body which is not sent.
        let has_body = method != Method::HEAD;
        let mut response = self.send(method, url, headers, body).await?;
        let mut reply = http::Response::new(Bytes::new());
        *reply.status_mut() = response.status();
        *reply.headers_mut() = std::mem::take(response.headers_mut());
        if has_body && response.content_length() != Some(0) {
            let coding = reply.headers().get(CONTENT_ENCODING).cloned();
            response.headers_mut().extend(coding.map(|coding| (CONTENT_ENCODING, coding)));
            let too_large = || ClientError::Malformed(format!("it is larger than {max_bytes} bytes"));
            *reply.body_mut() =
                read_body_for(backlog.clone(), response, max_bytes).await?.ok_or_else(too_large)?;
        }
        Ok(reply)
    }

    pub(crate) async fn post(
        &self,
        url: &Url,
        mut headers: HeaderMap,
        body: &Bytes,
    ) -> Result<Response, ClientError> {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        self.send(Method::POST, url, headers, Some(body)).await
    }

    pub(crate) async fn get_events(&self, mut headers: HeaderMap) -> Result<Response, ClientError> {
        headers.insert(ACCEPT, HeaderValue::from_static(EVENT_STREAM));
        let response = self.send(Method::GET, &self.url, headers, None).await?;
        match response.status() {
            code if !code.is_success() => {
                Err(ClientError::Status(code.as_u16(), status::advice(&response).unwrap_or_default()))
            }
            _ if !is_event_stream(&response) => {
                Err(ClientError::Malformed("it is no event stream".to_owned()))
            }
            _ => Ok(response),
        }
    }

    /// Sends a request, and once more if a 401 leads to new credentials.
    pub(crate) async fn send(
        &self,
        method: Method,
        url: &Url,
        headers: HeaderMap,
        body: Option<&Bytes>,
    ) -> Result<Response, ClientError> {
        let attempt = async |mut secret: HeaderMap, mut headers: HeaderMap| {
            match &self.cookies {
                Some(cookies) => cookies.add_to(url, &mut secret),
                None => yield_to_credentials(&mut headers, &mut secret),
            }
            for value in secret.values_mut() {
                value.set_sensitive(true);
            }
            let mut request = self.pool.request(method.clone(), url.clone()).headers(secret).headers(headers);
            if let Some(body) = body {
                request = request.body(body.clone());
            }
            let response = request.send().await.map_err(|error| self.failure(error))?;
            if let Some(cookies) = &self.cookies {
                cookies.store(response.headers());
            }
            Ok(response)
        };
        let Some(credentials) = &self.credentials else { return attempt(HeaderMap::new(), headers).await };
        let mut may_refresh = true;
        loop {
            let secret = credentials.headers().await.map_err(ClientError::Unreachable)?;
            let response = attempt(secret.clone(), headers.clone()).await?;
            if let Some(challenge) = Challenge::of(response.status(), response.headers()) {
                credentials.challenged(&challenge).await.map_err(ClientError::Unreachable)?;
            }
            let may_repeat =
                response.status() == StatusCode::UNAUTHORIZED && std::mem::take(&mut may_refresh);
            if !may_repeat || !credentials.refresh(&secret).await.map_err(ClientError::Unreachable)? {
                return Ok(response);
            }
        }
    }

    fn failure(&self, error: reqwest::Error) -> ClientError {
        if error.is_connect() || error.is_builder() {
            return cannot_connect(&self.url, error);
        }
        broken(error)
    }
}

impl fmt::Debug for HttpTarget {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("HttpTarget").field(&self.url.origin().ascii_serialization()).finish()
    }
}

/// A client that connects to the server at `url`.
pub(super) fn client_for(url: &Url) -> Result<ClientBuilder, ClientError> {
    let client = reqwest::Client::builder()
        .user_agent(concat!("mullion/", env!("CARGO_PKG_VERSION")))
        .tcp_nodelay(true)
        .connect_timeout(CONNECT_TIMEOUT);
    let client = if is_loopback(url) { client.no_proxy() } else { client };
    match url.scheme() {
        "https" => Ok(client),
        // Reading the system's certificates is slow, and fails where there are none.
        "http" => Ok(client.tls_certs_only([])),
        _ => Err(invalid_url("it must begin with http:// or https://")),
    }
}

fn invalid_url(why: impl fmt::Display) -> ClientError {
    ClientError::Unreachable(format!("its URL is not valid: {why}"))
}

pub(super) fn cannot_connect(url: &Url, error: reqwest::Error) -> ClientError {
    let origin = url.origin().ascii_serialization();
    ClientError::Unreachable(format!("cannot connect to {origin}: {}", describe(error)))
}

/// Leaves a request only the headers and cookies that its credentials do not set. A body keeps its type.
fn yield_to_credentials(own: &mut HeaderMap, credentials: &mut HeaderMap) {
    if let (Some(configured), Some(given)) = (credentials.get_mut(COOKIE), own.get(COOKIE))
        && let (Ok(first), Ok(given)) = (configured.to_str(), given.to_str())
    {
        let name = |pair: &str| pair.split('=').next().unwrap_or_default().trim().to_ascii_lowercase();
        let others = given.split("; ").filter(|pair| first.split(';').all(|it| name(it) != name(pair)));
        let all: Vec<_> = [first].into_iter().chain(others).collect();
        if let Ok(joined) = HeaderValue::try_from(all.join("; ")) {
            *configured = joined;
        }
    }
    for name in credentials.keys().filter(|name| *name != CONTENT_TYPE) {
        own.remove(name);
    }
}

/// Whether `url` names this machine.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
