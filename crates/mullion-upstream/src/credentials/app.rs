//! One app's place in the vault.

use std::sync::Arc;

use mullion::Caller;
use mullion::access::Slug;
use mullion::provider::{BoxFuture, Json};
use mullion_store::{self as store, Actor, AuditKind, AuditRecord, Owner, SecretId, Verdict};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use url::Url;

use super::error::{Error, Result};
use super::grant::{Bearer, Grant};
use super::oauth::{Attempt, Authority, Callback, Failure};
use super::ticket::Ticket;
use super::vault::Shared;
use super::{Needs, Per};
use crate::Isolation;
use crate::journal::Journal;
use crate::keyring::{Keyring, Keys, Lookup};
use crate::secrets::Secrets;
use crate::settings::{Settings, Source};

pub(super) struct App {
    pub vault: Arc<Shared>,
    pub slug: Slug,
    pub needs: Needs,
    pub upstream: Settings,
}

/// What one owner can have stored.
#[derive(Clone, Copy)]
pub(super) enum Slot<'a> {
    Secret(&'a str),
    Grant,
    /// The latest login that was begun by a link.
    Attempt,
    /// Whose credentials list the tools.
    Lister,
}

#[derive(Serialize, Deserialize)]
struct StoredSecret {
    value: String,
    /// Where it was meant to be sent. `None` for a child process.
    origin: Option<String>,
}

/// The first credential that a caller lacks.
pub(super) struct Lack<'a> {
    per: Per,
    /// `None` for the login.
    secret: Option<&'a str>,
}

pub(super) fn encode(value: &impl Serialize) -> SecretString {
    mullion_wire::to_json(value).get().into()
}

impl App {
    pub fn id(&self, owner: &Owner, slot: Slot<'_>) -> SecretId {
        let name = match slot {
            Slot::Secret(name) => name,
            // No secret's name has a colon.
            Slot::Grant => "oauth:grant",
            Slot::Attempt => "oauth:attempt",
            Slot::Lister => "app:lister",
        };
        SecretId { app: self.slug.clone(), owner: owner.clone(), name: name.to_owned() }
    }

    /// What was sealed under another server secret counts as missing, so that its owner is asked for it again.
    pub async fn get(&self, owner: &Owner, slot: Slot<'_>) -> Result<Option<store::Secret>> {
        match self.vault.secrets.get(&self.id(owner, slot)).await {
            Err(store::Error::Undecryptable(_)) => Ok(None),
            found => Ok(found?),
        }
    }

    pub async fn read<T: DeserializeOwned>(
        &self,
        owner: &Owner,
        slot: Slot<'_>,
    ) -> Result<Option<(T, store::Secret)>> {
        let stored = self.get(owner, slot).await?;
        Ok(stored.and_then(|stored| Some((serde_json::from_str(stored.value.expose_secret()).ok()?, stored))))
    }

    pub async fn put(&self, owner: &Owner, slot: Slot<'_>, value: &SecretString, by: &Actor) -> Result<()> {
        let id = self.id(owner, slot);
        let record = self.record("credential.set", owner, &id.name, by);
        Ok(self.vault.secrets.put_recorded(&id, value, record).await?)
    }

    pub async fn remove(&self, owner: &Owner, slot: Slot<'_>, by: &Actor) -> Result<bool> {
        let id = self.id(owner, slot);
        let record = self.record("credential.remove", owner, &id.name, by);
        Ok(self.vault.secrets.delete_recorded(&id, record).await?)
    }

    pub fn record(&self, action: &str, owner: &Owner, what: &str, by: &Actor) -> AuditRecord {
        let (app, mut record) =
            (&self.slug, AuditRecord::new(AuditKind::Change, by.clone(), action, Verdict::Allowed));
        (record.tenant, record.reason) = match owner.clone() {
            Owner::Shared => (None, format!("{what} of {app}")),
            Owner::Tenant(tenant) => (Some(tenant), format!("{what} of {app}")),
            Owner::User(tenant, user) => (Some(tenant), format!("{what} of {app}, for {user}")),
        };
        record
    }

    /// A secret counts as missing once the app has moved to another origin.
    pub async fn secret(&self, owner: &Owner, name: &str) -> Result<Option<String>> {
        let stored = self.read::<StoredSecret>(owner, Slot::Secret(name)).await?;
        Ok(stored.filter(|(it, _)| it.origin == self.origin()).map(|(it, _)| it.value))
    }

    pub async fn set_secret(
        &self,
        owner: &Owner,
        name: &str,
        value: &SecretString,
        by: &Actor,
    ) -> Result<()> {
        let stored = StoredSecret { value: value.expose_secret().to_owned(), origin: self.origin() };
        self.put(owner, Slot::Secret(name), &encode(&stored), by).await
    }

    fn origin(&self) -> Option<String> {
        let Source::Url(url) = &self.upstream.source else { return None };
        Some(Url::parse(url).ok()?.origin().ascii_serialization())
    }

    pub fn authority(&self) -> Result<Authority<'_>> {
        match (&self.upstream.source, &self.needs.oauth) {
            (Source::Url(upstream), Some(settings)) => Ok(Authority { upstream, settings }),
            _ => Err(Error::Invalid(format!("the app `{}` does not use OAuth", self.slug))),
        }
    }

    pub async fn grant(&self, owner: &Owner) -> Result<Option<(Grant, store::Secret)>> {
        let upstream = self.authority()?.upstream;
        Ok(self.read::<Grant>(owner, Slot::Grant).await?.filter(|(grant, _)| grant.is_usable_at(upstream)))
    }

    /// Trades the callback's code for tokens, and stores them.
    pub async fn finish_login(
        &self,
        whose: &Caller,
        attempt: Attempt,
        callback: &Callback,
        by: &Actor,
    ) -> Result<()> {
        let authority = self.authority()?;
        let sent = [
            callback.code.as_ref(),
            Some(&attempt.proof.pkce_verifier),
            attempt.registration.client_secret.as_ref(),
        ];
        let tokens =
            authority.finish(&attempt, callback).await.map_err(|failure| self.failure(&failure, sent))?;
        let grant = Grant::new(authority.upstream, attempt, tokens);
        self.put(&authority.settings.per.owner(whose), Slot::Grant, &encode(&grant), by).await
    }

    /// A failure, without the secrets that were `sent` or are configured.
    pub fn failure<'a>(
        &self,
        failure: &Failure,
        sent: impl IntoIterator<Item = Option<&'a String>>,
    ) -> Error {
        let mut settings = self.upstream.clone();
        let configured = self.needs.oauth.as_ref().and_then(|oauth| oauth.client_secret.as_ref());
        settings.secrets.extend(sent.into_iter().flatten().cloned());
        settings.secrets.extend(configured.map(|secret| secret.expose_secret().to_owned()));
        Error::Login(Journal::new(&settings.name, Secrets::of(&settings)).tidy(failure.text()))
    }

    pub async fn keys(self: &Arc<Self>, caller: &Caller) -> Result<Result<Keys, Lack<'_>>> {
        let mut keys = Keys::default();
        for (name, need) in &self.needs.secrets {
            let Some(secret) = self.secret(&need.per.owner(caller), name).await? else {
                return Ok(Err(Lack { per: need.per, secret: Some(name) }));
            };
            let placed = |place: &String| (place.clone(), format!("{}{secret}", need.prefix));
            keys.headers.extend(need.header.as_ref().map(placed));
            keys.env.extend(need.env.as_ref().map(placed));
            keys.secrets.push(secret);
        }
        if let Some(oauth) = self.needs.oauth.as_ref().filter(|oauth| oauth.per != Per::App) {
            let owner = oauth.per.owner(caller);
            let Some((grant, _)) = self.grant(&owner).await? else {
                return Ok(Err(Lack { per: oauth.per, secret: None }));
            };
            keys.login = Some((grant.name, Bearer::of(self.clone(), owner)));
        }
        Ok(Ok(keys))
    }

    fn advice(&self, lack: &Lack<'_>, caller: &Caller) -> String {
        let user = (lack.per == Per::User).then(|| caller.user());
        let command = self.command(lack.secret, user, Some(caller.tenant()));
        match (lack.per, self.vault.link(&Ticket::new(&self.slug, caller))) {
            (Per::User, Some(link)) => {
                format!(
                    "the user has not connected an account. Ask them to open {link} in a browser, and then call again"
                )
            }
            (Per::User, None) => format!(
                "the user has not connected an account. Ask them to run {command}, and then call again"
            ),
            _ => format!(
                "the tenant `{}` has no credential for it. An operator can run {command}",
                caller.tenant()
            ),
        }
    }

    fn command(&self, secret: Option<&str>, user: Option<&str>, tenant: Option<&str>) -> String {
        let mut words = match secret {
            Some(name) => vec!["mullion", "secret", "set", self.slug.as_str(), name],
            None => vec!["mullion", "login", self.slug.as_str()],
        };
        words.extend(user.into_iter().flat_map(|user| ["--as", user]));
        words.extend(tenant.into_iter().flat_map(|tenant| ["--tenant", tenant]));
        format!("`{}`", shlex::try_join(words).unwrap_or_default())
    }
}

impl Keyring for Arc<App> {
    fn isolation(&self) -> Isolation {
        if self.needs.per() == Per::User { Isolation::Caller } else { Isolation::Tenant }
    }

    fn for_caller<'a>(&'a self, caller: &'a Caller) -> BoxFuture<'a, Result<Lookup, String>> {
        Box::pin(async {
            let keys = self.keys(caller).await.map_err(|error| error.to_string())?;
            Ok(keys.map_or_else(|lack| Lookup::Missing(self.advice(&lack, caller)), Lookup::Found))
        })
    }

    fn for_listing(&self) -> BoxFuture<'_, Result<Lookup, String>> {
        Box::pin(async {
            let missing = || {
                let secrets = self.needs.secrets.iter().map(|(name, need)| (Some(name.as_str()), need.per));
                let commands: Vec<_> = secrets
                    .chain(self.needs.oauth.as_ref().map(|oauth| (None, oauth.per)))
                    .map(|(secret, per)| self.command(secret, (per == Per::User).then_some("USER"), None))
                    .collect();
                Lookup::Missing(format!(
                    "its tools cannot be listed until an operator runs {}",
                    commands.join(" and ")
                ))
            };
            Ok(self
                .listing_keys()
                .await
                .map_err(|error| error.to_string())?
                .map_or_else(missing, Lookup::Found))
        })
    }

    fn pinned_tools(&self) -> BoxFuture<'_, Option<Vec<Json>>> {
        Box::pin(async {
            let mut state = self.vault.state.lock().await;
            self.vault.store.refresh(&mut state).await.ok()?;
            let pin = state.apps.get(&self.slug)?.pin.as_ref()?;
            pin.iter().map(|tool| RawValue::from_string(tool.definition.clone()).ok()).collect()
        })
    }
}
