//! Sessions. A browser's cookie holds one, and the store says whether it is still live.

mod cookies;
mod records;
mod seal;

use std::time::Duration;

use axum::http::request::Parts;
use jiff::{SignedDuration, Timestamp};
use mullion::access::{Principal, Tenant};
use mullion::store::{Grant, Store};
use mullion_oidc::{Authentication, PendingSignIn};
use serde::{Deserialize, Serialize};

use self::cookies::{ChunkedCookie, SetCookies};
use self::records::{Handle, Records, random_token};
use self::seal::{Sealed, Sealer};
use crate::error::Error;
use crate::problem::Problem;

const LIFETIME: SignedDuration = SignedDuration::from_hours(12);
/// For a sign-in at an issuer, and for a consent page.
const TIME_TO_ANSWER: SignedDuration = SignedDuration::from_mins(15);
const MAX_ATTEMPTS: usize = 3;

#[derive(Serialize, Deserialize)]
pub(crate) struct Session {
    handle: Handle,
    /// Each form repeats it, which a page from elsewhere cannot do.
    pub csrf: String,
    pub login: Option<Login>,
    /// The sign-ins that are under way at issuers, one for each tab. The newest is last.
    pub attempts: Vec<Attempt>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub handle: Handle,
    pub pending: PendingSignIn,
    /// The path that the browser must come back to.
    pub callback: String,
    pub next: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Login {
    /// A key or an access token. The endpoint checks it on each request, as it checks a client's.
    pub token: String,
    pub user: Principal,
    pub tenant: Option<Tenant>,
    pub method: SignInMethod,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) enum SignInMethod {
    Key,
    Link(Handle),
    Issuer { display_name: Option<String> },
}

/// What a sign-in link holds.
#[derive(Serialize, Deserialize)]
pub(crate) struct Link {
    pub handle: Handle,
    pub key: String,
}

/// What a consent page's form holds: who has signed in, for which request of a client.
#[derive(Serialize, Deserialize)]
pub(crate) struct Consent {
    pub handle: Handle,
    csrf: String,
    pub query: String,
    pub authentication: Authentication,
}

impl Sealed for Session {
    const PURPOSE: &[u8] = b"session";
}

impl Sealed for Link {
    const PURPOSE: &[u8] = b"link";
}

impl Sealed for Consent {
    const PURPOSE: &[u8] = b"consent";
}

impl Session {
    pub fn new() -> Result<Self, Error> {
        Ok(Self {
            handle: Handle::new(Timestamp::now() + LIFETIME)?,
            csrf: random_token()?,
            login: None,
            attempts: Vec::new(),
        })
    }

    pub fn id(&self) -> &str {
        &self.handle.id
    }

    pub fn add_attempt(
        &mut self,
        pending: PendingSignIn,
        callback: String,
        next: String,
    ) -> Result<(), Error> {
        if self.attempts.len() >= MAX_ATTEMPTS {
            self.attempts.remove(0);
        }
        self.attempts.push(Attempt {
            handle: Handle::new(Timestamp::now() + TIME_TO_ANSWER)?,
            pending,
            callback,
            next,
        });
        Ok(())
    }

    pub fn started(&self) -> Timestamp {
        self.handle.expires - LIFETIME
    }

    pub fn age(&self) -> Duration {
        (LIFETIME - self.time_left()).try_into().unwrap_or_default()
    }

    fn time_left(&self) -> SignedDuration {
        self.handle.expires.duration_since(Timestamp::now())
    }
}

pub(crate) struct Sessions {
    sealer: Sealer,
    records: Records,
    is_https: bool,
}

impl Sessions {
    pub fn new(store: Store, secret: Option<&[u8]>, is_https: bool) -> Self {
        Self { sealer: Sealer::new(secret), records: Records(store), is_https }
    }

    /// Whether the browser speaks HTTPS, though a proxy may have ended it.
    pub fn is_secure(&self, request: &Parts) -> bool {
        let forwarded = request.headers.get("x-forwarded-proto").and_then(|value| value.to_str().ok());
        let first_hop = forwarded.and_then(|hops| hops.split(',').next());
        self.is_https || first_hop.is_some_and(|scheme| scheme.trim().eq_ignore_ascii_case("https"))
    }

    /// The session in the request's cookie. It may have ended: [`is_live`](Self::is_live) tells.
    pub fn read(&self, request: &Parts) -> Option<Session> {
        self.sealer.open(&ChunkedCookie::new(request, self.is_secure(request)).value())
    }

    /// The request's session, or a new one. Keeping it keeps the forms in other tabs valid.
    pub fn read_or_new(&self, request: &Parts) -> Result<Session, Error> {
        self.read(request).map_or_else(Session::new, Ok)
    }

    pub async fn is_live(&self, session: &Session) -> Result<bool, Problem> {
        self.records.is_live(&session.handle).await
    }

    /// The headers that put `session` into the browser.
    pub fn cookies(&self, session: &Session, request: &Parts) -> Result<SetCookies, Problem> {
        let sealed = self.sealer.seal(session, session.handle.expires)?;
        let max_age = session.time_left().as_secs_f64().ceil() as i64;
        ChunkedCookie::new(request, self.is_secure(request)).set(&sealed, max_age)
    }

    /// Gives the browser `session`, and stores its `record`. The one that it had ends now, since no later sign-out
    /// would reach it.
    pub async fn replace(
        &self,
        request: &Parts,
        session: &Session,
        record: Option<Grant>,
    ) -> Result<SetCookies, Problem> {
        let cookies = self.cookies(session, request)?;
        if let Some(old) = self.read(request) {
            self.end(&old).await?;
        }
        if let Some(mut record) = record {
            record.expires = record.expires.min(session.handle.expires);
            self.records.start(&record).await?;
        }
        Ok(cookies)
    }

    /// It stays the same session, so signing out ends the cookies of every tenant. Forms that were opened in the
    /// old tenant stop working.
    pub async fn switch_tenant(&self, session: &mut Session, tenant: Tenant) -> Result<(), Problem> {
        self.records.move_to(&session.handle, &tenant).await?;
        if let Some(login) = &mut session.login {
            login.tenant = Some(tenant);
        }
        session.csrf = random_token()?;
        Ok(())
    }

    /// Ends a session, and the link that opened it.
    pub async fn end(&self, session: &Session) -> Result<(), Problem> {
        let Some(login) = &session.login else { return Ok(()) };
        if let SignInMethod::Link(link) = &login.method {
            self.records.spend(link).await?;
        }
        self.records.end(&session.handle).await
    }

    /// Refuses what has been used before, since a copy of a cookie or a form must not be a way back in.
    pub async fn use_once(&self, handle: &Handle) -> Result<(), Problem> {
        match self.records.spend(handle).await? {
            true => Ok(()),
            false => Err(Problem::forbidden("this sign-in has been used already: start again")),
        }
    }

    pub fn seal_consent(
        &self,
        session: &Session,
        query: &str,
        authentication: Authentication,
    ) -> Result<String, Error> {
        let handle = Handle::new(Timestamp::now() + TIME_TO_ANSWER)?;
        let expires = handle.expires;
        self.sealer.seal(
            &Consent { handle, csrf: session.csrf.clone(), query: query.to_owned(), authentication },
            expires,
        )
    }

    /// It opens only in the browser that was asked.
    pub fn open_consent(&self, request: &Parts, ticket: &str) -> Result<Consent, Problem> {
        let is_own =
            |consent: &Consent| self.read(request).is_some_and(|session| session.csrf == consent.csrf);
        let consent = self.sealer.open(ticket).filter(is_own);
        consent.ok_or_else(|| {
            Problem::forbidden("this page has expired, or is another browser's: start again from your client")
        })
    }

    pub fn seal_link(&self, key: &str, valid_for: Duration) -> Result<String, Error> {
        let expires = Timestamp::now().checked_add(valid_for).unwrap_or(Timestamp::MAX);
        self.sealer.seal(&Link { handle: Handle::new(expires)?, key: key.to_owned() }, expires)
    }

    pub async fn open_link(&self, ticket: &str) -> Result<Link, Problem> {
        let link: Link = self
            .sealer
            .open(ticket)
            .ok_or_else(|| Problem::forbidden("this link has expired, or is not whole"))?;
        if self.records.is_spent(&link.handle).await? {
            return Err(Problem::forbidden("this link ended when its user signed out: sign in with the key"));
        }
        Ok(link)
    }
}
