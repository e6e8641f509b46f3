//! Getting a document, and getting it again when it has changed.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, ETAG, IF_NONE_MATCH};
use http::{HeaderMap, HeaderValue, StatusCode};
use mullion_upstream::HttpApi;
use sha2::{Digest, Sha256};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use url::Url;

use crate::document::{Document, MAX_BYTES, Stamps};

/// How often files are looked at. One that has changed must then stand still for as long.
const POLL: Duration = Duration::from_millis(400);
/// The least time between two fetches that succeed, unless `refresh` is less.
const MIN_PAUSE: Duration = Duration::from_secs(1);
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(15);

/// Where an OpenAPI document is. It may be JSON or YAML.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// In a file, which may refer to others in its folder and below.
    File(PathBuf),
    /// At a URL. It is fetched with the API's credentials if it is on the API's origin.
    Url(Url),
    /// Here.
    Text(Arc<str>),
}

impl Source {
    pub(crate) fn url(&self) -> Option<&Url> {
        if let Self::Url(url) = self { Some(url) } else { None }
    }
}

/// Shows no part of a URL that could hold a credential.
impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => write!(formatter, "the document {}", path.display()),
            Self::Url(url) => write!(formatter, "the document at {}", url.origin().ascii_serialization()),
            Self::Text(_) => formatter.write_str("the document"),
        }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

/// Gives each version of a document in turn.
pub(crate) struct Follower {
    source: Source,
    refresh: Duration,
    /// Ends the wait for the next fetch.
    fetch_requested: Arc<Notify>,
    is_first: bool,
    stamps: Stamps,
    /// Of the last that was fetched.
    etag: Option<HeaderValue>,
    digest: Option<[u8; 32]>,
    /// The pause after a fetch that failed.
    backoff: Option<Duration>,
}

impl Follower {
    pub fn new(source: Source, refresh: Duration, fetch_requested: Arc<Notify>) -> Self {
        Self {
            source,
            refresh,
            fetch_requested,
            is_first: true,
            stamps: Stamps::default(),
            etag: None,
            digest: None,
            backoff: None,
        }
    }

    /// The first version at once, and then each later one when it comes.
    pub async fn next(&mut self, api: &HttpApi) -> Result<Document, String> {
        let is_first = std::mem::take(&mut self.is_first);
        match self.source.clone() {
            Source::Text(text) if is_first => blocking(move || Document::parse(text.as_bytes())).await?,
            Source::Text(_) => std::future::pending().await,
            Source::File(path) => {
                if !is_first {
                    self.edited().await?;
                }
                let mut stamps = Stamps::default();
                let document;
                (document, self.stamps) =
                    blocking(move || (Document::read(&path, &mut stamps), stamps)).await?;
                document
            }
            Source::Url(url) => {
                let bytes = self.fetch_changed(api, &url, is_first).await?;
                blocking(move || Document::parse(&bytes)).await?
            }
        }
    }

    /// Waits until the files have changed, and are no longer being written.
    async fn edited(&self) -> Result<(), String> {
        let mut last = self.stamps.clone();
        loop {
            sleep(POLL).await;
            let (now, before) = blocking(move || (last.renewed(), last)).await?;
            if now != self.stamps && now == before {
                return Ok(());
            }
            last = now;
        }
    }

    async fn fetch_changed(&mut self, api: &HttpApi, url: &Url, mut is_due: bool) -> Result<Bytes, String> {
        loop {
            if !std::mem::take(&mut is_due) {
                self.pause().await;
            }
            match self.fetch(api, url).await {
                Ok(fetched) => {
                    self.backoff = None;
                    if let Some(bytes) = fetched {
                        return Ok(bytes);
                    }
                }
                Err(why) => {
                    // The next that comes is given even if it is the same, which ends the failure.
                    (self.etag, self.digest) = (None, None);
                    self.backoff =
                        Some(self.backoff.map_or(FIRST_BACKOFF, |last| (last * 2).min(MAX_BACKOFF)));
                    return Err(why);
                }
            }
        }
    }

    async fn pause(&self) {
        sleep(self.backoff.unwrap_or(MIN_PAUSE).min(self.refresh)).await;
        if self.backoff.is_none() {
            let _ = timeout(self.refresh.saturating_sub(MIN_PAUSE), self.fetch_requested.notified()).await;
        }
    }

    /// `None` if it is the same as the last.
    async fn fetch(&mut self, api: &HttpApi, url: &Url) -> Result<Option<Bytes>, String> {
        let mut headers = HeaderMap::new();
        headers
            .insert(ACCEPT, HeaderValue::from_static("application/json, application/yaml;q=0.9, */*;q=0.8"));
        headers.extend(self.etag.clone().map(|etag| (IF_NONE_MATCH, etag)));
        let reply = api.listing_session().await?.fetch(url.clone(), headers, MAX_BYTES).await?;
        match reply.status() {
            StatusCode::NOT_MODIFIED if self.etag.is_some() => return Ok(None),
            status if status.is_redirection() => {
                return Err("it redirects to another origin, or too often; give its final URL".to_owned());
            }
            status if !status.is_success() => return Err(format!("its server answered HTTP {status}")),
            _ => self.etag = reply.headers().get(ETAG).cloned(),
        }
        let (digest, bytes) =
            blocking(move || (Sha256::digest(reply.body()).into(), reply.into_body())).await?;
        Ok((self.digest.replace(digest) != Some(digest)).then_some(bytes))
    }
}

/// A large document takes too long for a thread that serves requests.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, String> {
    mullion_wire::background::blocking(work).await.map_err(|error| error.to_string())
}
