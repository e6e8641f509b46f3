//! Forwards a request to the replica that its sealed id names.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use foldhash::HashMap;
use futures_util::StreamExt;
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Method, header};
use parking_lot::Mutex;
use url::Url;

use super::admission::HttpOptions;
use super::tls::Tls;
use crate::RpcError;
use crate::server::task_scope::TaskScope;

/// Marks a request that has been forwarded once, and is served wherever it lands.
static FORWARDED: HeaderName = HeaderName::from_static("mullion-forwarded");
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a replica that could not be reached is taken to be gone.
const RETRY_UNREACHABLE_AFTER: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Replicas {
    tls: Option<Arc<dyn Tls>>,
    client: OnceLock<reqwest::Result<reqwest::Client>>,
    unreachable: Mutex<HashMap<String, Instant>>,
}

impl Replicas {
    pub fn new(options: &HttpOptions) -> Self {
        Self { tls: options.tls.clone(), ..Self::default() }
    }

    pub fn may_forward(request: &Parts) -> bool {
        !request.headers.contains_key(&FORWARDED)
    }

    /// The response of `replica`, or `None` if it cannot be reached, and so has not seen the request.
    ///
    /// `replica` comes out of a value that a replica sealed, never from the client.
    pub async fn forward(
        &self,
        replica: &str,
        request: &Parts,
        body: Bytes,
        scope: &TaskScope,
    ) -> Result<Option<Response>, RpcError> {
        if self.unreachable.lock().get(replica).is_some_and(|since| since.elapsed() < RETRY_UNREACHABLE_AFTER)
        {
            return Ok(None);
        }
        let failed = |error: &dyn std::error::Error| {
            tracing::warn!(replica = replica, %error, "forwarding failed");
            RpcError::internal("The replica that holds this work did not respond; the request may have run")
        };
        let client = self
            .client
            .get_or_init(|| client(self.tls.as_deref()))
            .as_ref()
            .map_err(|error| failed(error))?;
        let mut url = Url::parse(replica).map_err(|error| failed(&error))?;
        if url.path() == "/" {
            url.set_path("/mcp");
        }
        url.set_query(request.uri.query());
        let mut headers = end_to_end(request.headers.clone());
        headers.remove(header::CONTENT_LENGTH);
        headers.insert(&FORWARDED, HeaderValue::from(1));

        let mut upstream =
            match client.request(request.method.clone(), url).headers(headers).body(body).send().await {
                Ok(upstream) => upstream,
                Err(error) if error.is_connect() => {
                    tracing::warn!(replica = replica, "a replica cannot be reached");
                    let mut unreachable = self.unreachable.lock();
                    unreachable.retain(|_, since| since.elapsed() < RETRY_UNREACHABLE_AFTER);
                    unreachable.insert(replica.to_owned(), Instant::now());
                    return Ok(None);
                }
                Err(error) => return Err(failed(&error.without_url())),
            };
        let head = (upstream.status(), end_to_end(std::mem::take(upstream.headers_mut())));
        let mut response = Response::new(if request.method == Method::GET {
            // A session's stream would otherwise hold up our own shutdown.
            Body::from_stream(upstream.bytes_stream().take_until(scope.closing()))
        } else {
            Body::from_stream(upstream.bytes_stream())
        });
        (*response.status_mut(), *response.headers_mut()) = head;
        Ok(Some(response))
    }
}

fn client(tls: Option<&dyn Tls>) -> reqwest::Result<reqwest::Client> {
    let builder = tls.map_or_else(reqwest::Client::builder, Tls::replica_client);
    let builder = builder.no_proxy().redirect(reqwest::redirect::Policy::none());
    builder.connect_timeout(CONNECT_TIMEOUT).build()
}

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    for name in ["connection", "expect", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"] {
        headers.remove(name);
    }
    headers
}
