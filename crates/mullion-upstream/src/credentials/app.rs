//! An upstream that is attached to the vault, and the credentials that are stored for it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use mullion::access::Slug;
use mullion_store::{Actor, Owner};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use tokio_util::task::TaskTracker;
use url::Url;

use super::error::{Error, Result};
use super::grant::Grant;
use super::link::Links;
use super::needs::{Needs, Secret};
use super::oauth::{OAuth, OAuthClient, OAuthError};
use super::records::{RecordKind, Records, Versioned};
use crate::diagnostics::Diagnostics;
use crate::settings::{Settings, Source};

pub(super) struct AttachedApp {
    pub records: Records,
    pub needs: Needs,
    pub upstream: Settings,
    pub links: Arc<Links>,
    /// What the commands in advice need in order to find this app.
    pub command_options: Arc<Mutex<Vec<String>>>,
    /// The vault's refreshes, which closing waits for.
    pub refreshes: TaskTracker,
    /// Whether its URL is that of a plain HTTP API, and not of an MCP server.
    pub is_http_api: AtomicBool,
}

#[derive(Serialize, Deserialize)]
struct StoredSecret {
    value: String,
    /// Where it was meant to be sent. `None` for a child process.
    origin: Option<String>,
}

impl AttachedApp {
    pub fn slug(&self) -> &Slug {
        &self.records.app
    }

    /// The name that was given is not repeated in the error, since it may be the value.
    pub fn declared_secret(&self, name: &str) -> Result<&Secret> {
        self.needs.secrets.get(name).ok_or_else(|| {
            let known: Vec<_> = self.needs.secrets.keys().map(String::as_str).collect();
            let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
            Error::Invalid(format!("the app `{}` has no secret of that name; it has {known}", self.slug()))
        })
    }

    /// A secret counts as missing once the app has moved to another origin.
    pub async fn secret(&self, owner: &Owner, name: &str) -> Result<Option<String>> {
        let stored = self.records.read::<StoredSecret>(owner, RecordKind::Secret(name)).await?;
        Ok(stored.filter(|it| it.origin == self.origin()).map(|it| it.value))
    }

    pub async fn set_secret(
        &self,
        owner: &Owner,
        name: &str,
        value: &SecretString,
        by: &Actor,
    ) -> Result<()> {
        let stored = StoredSecret { value: value.expose_secret().to_owned(), origin: self.origin() };
        self.records.set_credential(owner, RecordKind::Secret(name), &stored, by).await
    }

    /// The upstream's URL, and how to log in to it.
    pub fn oauth(&self) -> Result<(&str, &OAuth)> {
        match (&self.upstream.source, &self.needs.oauth) {
            (Source::Url(url), Some(settings)) => Ok((url, settings)),
            _ => Err(Error::Invalid(format!("the app `{}` does not use OAuth", self.slug()))),
        }
    }

    pub fn oauth_client(&self) -> Result<OAuthClient<'_>> {
        let (url, settings) = self.oauth()?;
        OAuthClient::new(url, settings).map_err(|error| Error::Login(self.mask(&error, [])))
    }

    /// The owner's login, if it can still be used.
    pub async fn grant(&self, owner: &Owner) -> Result<Option<Versioned<Grant>>> {
        let (url, _) = self.oauth()?;
        let stored = self.records.read_versioned::<Grant>(owner, RecordKind::Grant).await?;
        Ok(stored.filter(|it| it.value.is_usable_at(url)))
    }

    /// The text of `error`, without the secrets that were `sent` or are configured.
    pub fn mask<const N: usize>(&self, error: &OAuthError, sent: [Option<&str>; N]) -> String {
        let mut settings = self.upstream.clone();
        let configured = self.needs.oauth.as_ref().and_then(|oauth| oauth.client_secret.as_ref());
        let secrets = sent.into_iter().chain([configured.map(ExposeSecret::expose_secret)]);
        settings.secrets.extend(secrets.flatten().map(str::to_owned));
        Diagnostics::new(&settings.name, settings.masker()).tidy(&error.to_string())
    }

    fn origin(&self) -> Option<String> {
        let Source::Url(url) = &self.upstream.source else { return None };
        Some(Url::parse(url).ok()?.origin().ascii_serialization())
    }
}
