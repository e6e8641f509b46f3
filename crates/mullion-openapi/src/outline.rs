//! What must be known of a document to configure its API.

use std::path::Path;
use std::time::Duration;

use mullion_upstream::{HttpApi, Upstream};
use url::Url;

use crate::document::{Credential, Document, Stamps};
use crate::follow::{Follower, Source};
use crate::provider::OpenApi;

/// What a document says of its API as a whole.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Outline {
    /// Its title.
    pub title: Option<String>,
    /// How many operations it has.
    pub operations: usize,
    /// Its first server as it is written, which may be just a path.
    pub server: String,
    /// That server, if a whole URL can be made of it.
    pub server_url: Option<Url>,
    /// What its operations' security requirements come to. Of alternatives, one is chosen.
    pub credentials: Vec<Credential>,
}

impl Outline {
    /// Reads the document, with no credentials.
    pub async fn read(source: &Source) -> Result<Self, String> {
        let api = HttpApi::new(Upstream::url(OpenApi::NO_URL));
        let document = Follower::new(source.clone(), Duration::MAX, Default::default()).next(&api).await;
        Self::of(&document?, source.url())
    }

    /// The same for a file. It blocks.
    pub fn read_file(path: &Path) -> Result<Self, String> {
        Self::of(&Document::read(path, &mut Stamps::default())?, None)
    }

    pub(crate) fn of(document: &Document, fetched_from: Option<&Url>) -> Result<Self, String> {
        let endpoints = document.endpoints(&mut Vec::new())?;
        Ok(Self {
            title: document.member(document.root(), "info").get("title").to_text(),
            operations: endpoints.len(),
            server: document.server(fetched_from),
            server_url: document.server_url(fetched_from),
            credentials: document.needed_credentials(&endpoints),
        })
    }
}
