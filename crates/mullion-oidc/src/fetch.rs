//! Requests to an issuer or for a client's document, bounded in time and size.

use std::error::Error;
use std::time::Duration;

use http_body_util::{BodyExt, LengthLimitError, Limited};
use mullion_wire::background;
use reqwest::header::{ACCEPT, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{Body, Client, ClientBuilder, Method, Request};
use serde::de::DeserializeOwned;
use url::Url;

pub(crate) const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_BYTES: usize = 1 << 20;
const MAX_REDIRECTS: usize = 3;

/// A response with its whole body.
pub(crate) type Response = axum::http::Response<Vec<u8>>;

/// The document in a successful response.
pub(crate) fn json<T: DeserializeOwned>(response: &Response) -> Result<T, String> {
    if !response.status().is_success() {
        return Err(format!("it answered {}", response.status()));
    }
    serde_json::from_slice(response.body()).map_err(|error| format!("its answer cannot be read: {error}"))
}

pub(crate) async fn get(url: &Url) -> Result<Response, String> {
    send(json_request(url)).await
}

pub(crate) fn json_request(url: &Url) -> Request {
    let mut request = Request::new(Method::GET, url.clone());
    request.headers_mut().insert(ACCEPT, HeaderValue::from_static("application/json"));
    request
}

pub(crate) async fn send(request: Request) -> Result<Response, String> {
    let builder = client_for(request.url());
    send_with(builder, request, MAX_BYTES).await
}

pub(crate) async fn send_with(
    builder: ClientBuilder,
    request: Request,
    max_bytes: usize,
) -> Result<Response, String> {
    // Building reads the system's certificates from disk.
    let built = background::blocking(|| builder.build()).await.map_err(|error| causes(&error))?;
    let response = built.map_err(|error| causes(&error))?.execute(request).await;
    let response = response.map_err(|error| causes(&error.without_url()))?;
    let (parts, body) = axum::http::Response::<Body>::from(response).into_parts();
    match Limited::new(body, max_bytes).collect().await {
        Ok(body) => Ok(Response::from_parts(parts, body.to_bytes().into())),
        Err(error) if error.is::<LengthLimitError>() => Err(format!("its answer is over {max_bytes} bytes")),
        Err(error) => Err(causes(&*error)),
    }
}

/// A client that stays at the origin of `url`. Requests are too rare to need a pool.
pub(crate) fn client_for(url: &Url) -> ClientBuilder {
    let origin = url.origin();
    let redirects = Policy::custom(move |attempt| {
        if attempt.url().origin() == origin && attempt.previous().len() <= MAX_REDIRECTS {
            attempt.follow()
        } else {
            attempt.stop()
        }
    });
    let mut builder = Client::builder()
        .user_agent(concat!("mullion/", env!("CARGO_PKG_VERSION")))
        .redirect(redirects)
        .timeout(TIMEOUT);
    if url.scheme() == "http" {
        // Reading the system's certificates fails where there are none.
        builder = builder.tls_certs_only([]);
    }
    if mullion_wire::client::is_loopback(url) {
        builder = builder.no_proxy();
    }
    builder
}

fn causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
