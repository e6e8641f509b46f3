//! Requests to an issuer, bounded in time and size.

use std::error::Error;
use std::time::Duration;

use http_body_util::{BodyExt, LengthLimitError, Limited};
use reqwest::header::{ACCEPT, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{Body, Client, Method, Request};
use serde::de::DeserializeOwned;
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(5);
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
    let mut request = Request::new(Method::GET, url.clone());
    request.headers_mut().insert(ACCEPT, HeaderValue::from_static("application/json"));
    send(request).await
}

pub(crate) async fn send(request: Request) -> Result<Response, String> {
    let response = client_for(request.url()).await?.execute(request).await;
    let response = response.map_err(|error| causes(&error.without_url()))?;
    let (parts, body) = axum::http::Response::<Body>::from(response).into_parts();
    match Limited::new(body, MAX_BYTES).collect().await {
        Ok(body) => Ok(Response::from_parts(parts, body.to_bytes().into())),
        Err(error) if error.is::<LengthLimitError>() => Err(format!("its answer is over {MAX_BYTES} bytes")),
        Err(error) => Err(causes(&*error)),
    }
}

/// A client that stays at the origin of `url`. Requests are too rare to need a pool.
async fn client_for(url: &Url) -> Result<Client, String> {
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
    // Building reads those certificates from disk.
    let built = tokio::task::spawn_blocking(|| builder.build()).await.map_err(|error| causes(&error))?;
    built.map_err(|error| causes(&error))
}

fn causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
