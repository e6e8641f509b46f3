//! What a browser carries, sealed: its session, and what links and consent pages hold.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use mullion::access::{Principal, Tenant};
use mullion_oidc::{AccountChoice, Authentication, PendingSignIn};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::records::Handle;
use super::seal::Sealed;
use crate::error::Error;
use crate::once;

const LIFETIME: SignedDuration = SignedDuration::from_hours(12);
/// For a sign-in at an issuer, a consent page, and an interrupted form.
pub(super) const TIME_TO_ANSWER: SignedDuration = SignedDuration::from_mins(15);
const MAX_ATTEMPTS: usize = 3;

#[derive(Serialize, Deserialize)]
pub(crate) struct Session {
    pub(super) handle: Handle,
    /// Each form repeats it, which a page from elsewhere cannot do. The part before its dot stays with the browser.
    pub csrf: String,
    pub login: Option<Login>,
    /// The sign-ins that are under way at issuers, one for each tab. The newest is last.
    pub attempts: Vec<Attempt>,
    /// For the next sign-in at an issuer.
    pub account_choice: AccountChoice,
    interrupted: Option<(InterruptedForm, Timestamp)>,
}

/// A form that was sent after its session had ended.
#[derive(Serialize, Deserialize)]
pub(crate) struct InterruptedForm {
    pub action: String,
    pub fields: Vec<(String, String)>,
}

/// Whose CSRF token a form has.
#[derive(PartialEq)]
pub(crate) enum FormToken {
    Current,
    /// This browser's, from before it signed in, signed out or switched tenant.
    Earlier,
    Foreign,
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
    Issuer {
        display_name: Option<String>,
    },
    /// On the host's word, with no credential.
    Host,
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
    pub(super) browser: String,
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
    pub(super) fn new() -> Result<Self, Error> {
        Self::in_browser(&once::token()?)
    }

    fn in_browser(browser: &str) -> Result<Self, Error> {
        Ok(Self {
            handle: Handle::new(Timestamp::now() + LIFETIME)?,
            csrf: csrf_token(browser)?,
            login: None,
            attempts: Vec::new(),
            account_choice: AccountChoice::Current,
            interrupted: None,
        })
    }

    /// The session for a sign-in in the same browser. What other tabs have begun goes on.
    pub fn successor(mut self) -> Result<Self, Error> {
        let (next, now) = (Self::in_browser(self.browser())?, Timestamp::now());
        self.attempts.retain(|attempt| now < attempt.handle.expires);
        self.interrupted.take_if(|(_, expires)| *expires <= now);
        Ok(Self { attempts: self.attempts, interrupted: self.interrupted, ..next })
    }

    /// What the browser has after a sign-out.
    pub fn signed_out(&self) -> Result<Self, Error> {
        Ok(Self { account_choice: AccountChoice::Ask, ..Self::in_browser(self.browser())? })
    }

    pub fn compare(&self, csrf: &str) -> FormToken {
        let is_same = |own: &str, sent: &str| bool::from(own.as_bytes().ct_eq(sent.as_bytes()));
        match csrf.split_once('.') {
            _ if is_same(&self.csrf, csrf) => FormToken::Current,
            Some((browser, _)) if is_same(self.browser(), browser) => FormToken::Earlier,
            _ => FormToken::Foreign,
        }
    }

    pub fn keep_form(&mut self, form: InterruptedForm) {
        self.interrupted = Some((form, Timestamp::now() + TIME_TO_ANSWER));
    }

    pub fn take_form(&mut self) -> Option<InterruptedForm> {
        self.interrupted.take().map(|(form, _)| form)
    }

    pub(super) fn browser(&self) -> &str {
        self.csrf.split_once('.').map_or(&self.csrf, |(browser, _)| browser)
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

    pub(super) fn time_left(&self) -> SignedDuration {
        self.handle.expires.duration_since(Timestamp::now())
    }
}

pub(super) fn csrf_token(browser: &str) -> Result<String, Error> {
    Ok(format!("{browser}.{}", once::token()?))
}
