//! Sessions. A browser's cookie holds one, and the store says whether it is still live.

mod cookies;
mod records;
mod seal;
mod values;

use std::time::Duration;

use axum::http::request::Parts;
use jiff::Timestamp;
use mullion::access::Tenant;
use mullion::store::{Grant, Store};
use mullion_oidc::Authentication;

use self::cookies::{ChunkedCookie, SetCookies};
use self::records::{Handle, Records};
use self::seal::Sealer;
pub(crate) use self::values::{
    Attempt, Consent, FormToken, InterruptedForm, Link, Login, Session, SignInMethod,
};
use self::values::{TIME_TO_ANSWER, csrf_token};
use crate::error::Error;
use crate::problem::Problem;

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

    /// The tenant that it is listed in, if it is live.
    pub async fn tenant(&self, session: &Session) -> Result<Option<Tenant>, Problem> {
        self.records.tenant(&session.handle).await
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
        mut session: Session,
        record: Option<Grant>,
    ) -> Result<SetCookies, Problem> {
        // A large token needs the room more than a form does.
        let cookies = self.cookies(&session, request).or_else(|_| {
            session.take_form();
            self.cookies(&session, request)
        })?;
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
        session.csrf = csrf_token(session.browser())?;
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
            &Consent {
                handle,
                browser: session.browser().to_owned(),
                query: query.to_owned(),
                authentication,
            },
            expires,
        )
    }

    /// It opens only in the browser that was asked.
    pub fn open_consent(&self, request: &Parts, ticket: &str) -> Result<Consent, Problem> {
        let is_own = |consent: &Consent| {
            self.read(request).is_some_and(|session| session.browser() == consent.browser)
        };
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
