//! Requests to an issuer, bounded in time and size.

use std::error::Error;
use std::time::Duration;

use http_body_util::{BodyExt, LengthLimitError, Limited};
use reqwest::redirect::Policy;
use reqwest::{Client, RequestBuilder, StatusCode, header};
use serde::de::DeserializeOwned;
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_BYTES: usize = 1 << 20;
const MAX_REDIRECTS: usize = 3;

/// What an issuer answered.
pub(crate) struct Answer {
    pub status: StatusCode,
    pub body: axum::body::Bytes,
}

impl Answer {
    /// The document that a successful answer holds.
    pub fn document<T: DeserializeOwned>(&self) -> Result<T, String> {
        if !self.status.is_success() {
            return Err(format!("it answered {}", self.status));
        }
        serde_json::from_slice(&self.body).map_err(|error| format!("its answer cannot be read: {error}"))
    }
}

pub(crate) async fn get(url: &Url) -> Result<Answer, String> {
    send(client_for(url).await?.get(url.clone())).await
}

pub(crate) async fn send(request: RequestBuilder) -> Result<Answer, String> {
    let response = request.header(header::ACCEPT, "application/json").send().await;
    let response = response.map_err(|error| causes(&error.without_url()))?;
    let status = response.status();
    match Limited::new(reqwest::Body::from(response), MAX_BYTES).collect().await {
        Ok(body) => Ok(Answer { status, body: body.to_bytes() }),
        Err(error) if error.is::<LengthLimitError>() => Err(format!("its answer is over {MAX_BYTES} bytes")),
        Err(error) => Err(causes(&*error)),
    }
}

/// A client that stays at the origin of `url`. Requests are too rare for a pool to pay.
pub(crate) async fn client_for(url: &Url) -> Result<Client, String> {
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
