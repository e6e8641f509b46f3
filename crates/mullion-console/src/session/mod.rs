//! Sessions. A browser's cookie holds one, and the store says whether it is still live.

mod cookies;
mod records;
mod seal;

use std::time::Duration;

use axum::http::request::Parts;
use jiff::{SignedDuration, Timestamp};
use mullion::access::{Principal, Tenant};
use mullion::store::Store;
use mullion_oidc::PendingSignIn;
use serde::{Deserialize, Serialize};

use self::cookies::{ChunkedCookie, SetCookies};
use self::records::{Handle, Records, random_token};
use self::seal::{Sealed, Sealer};
use crate::error::Error;
use crate::problem::Problem;

const LIFETIME: SignedDuration = SignedDuration::from_hours(12);

#[derive(Serialize, Deserialize)]
pub(crate) struct Session {
    handle: Handle,
    /// Each form repeats it, which a page from elsewhere cannot do.
    pub csrf: String,
    pub stage: Stage,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Stage {
    SignedOut,
    AtIssuer {
        pending: PendingSignIn,
        /// The path that the browser must come back to.
        callback: String,
        next: String,
    },
    SignedIn(Login),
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

impl Sealed for Session {
    const PURPOSE: &[u8] = b"session";
}

impl Sealed for Link {
    const PURPOSE: &[u8] = b"link";
}

impl Session {
    pub fn new(stage: Stage) -> Result<Self, Error> {
        Ok(Self { handle: Handle::new(Timestamp::now() + LIFETIME)?, csrf: random_token()?, stage })
    }

    pub fn login(&self) -> Option<&Login> {
        match &self.stage {
            Stage::SignedIn(login) => Some(login),
            _ => None,
        }
    }

    pub fn started(&self) -> Timestamp {
        self.handle.expires - LIFETIME
    }

    pub fn age(&self) -> Duration {
        (LIFETIME - self.time_left()).try_into().unwrap_or_default()
    }

    /// It stays the same session, so signing out ends the cookies of every tenant. Forms that were opened in the
    /// old tenant stop working.
    pub fn switch_tenant(&mut self, tenant: Tenant) -> Result<(), Error> {
        if let Stage::SignedIn(login) = &mut self.stage {
            login.tenant = Some(tenant);
        }
        self.csrf = random_token()?;
        Ok(())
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

    pub async fn is_live(&self, session: &Session) -> Result<bool, Problem> {
        Ok(self.records.has_started(&session.handle).await?
            && !self.records.has_ended(&session.handle).await?)
    }

    /// The headers that put `session` into the browser.
    pub fn cookies(&self, session: &Session, request: &Parts) -> Result<SetCookies, Problem> {
        let sealed = self.sealer.seal(session, session.handle.expires)?;
        let max_age = session.time_left().as_secs_f64().ceil() as i64;
        ChunkedCookie::new(request, self.is_secure(request)).set(&sealed, max_age)
    }

    /// Gives the browser a new session. The one that it had ends now, since no later sign-out would reach it.
    pub async fn replace(&self, request: &Parts, stage: Stage) -> Result<SetCookies, Problem> {
        let session = Session::new(stage)?;
        let cookies = self.cookies(&session, request)?;
        if let Some(old) = self.read(request).filter(|old| old.login().is_some()) {
            self.end(&old).await?;
        }
        if session.login().is_some() {
            self.records.start(&session.handle).await?;
        }
        Ok(cookies)
    }

    /// Ends a session, and the link that opened it. Says whether the session had not ended before.
    pub async fn end(&self, session: &Session) -> Result<bool, Problem> {
        if let Some(Login { method: SignInMethod::Link(link), .. }) = session.login() {
            self.records.end(link).await?;
        }
        self.records.end(&session.handle).await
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
        if self.records.has_ended(&link.handle).await? {
            return Err(Problem::forbidden("this link ended when its user signed out: sign in with the key"));
        }
        Ok(link)
    }
}
