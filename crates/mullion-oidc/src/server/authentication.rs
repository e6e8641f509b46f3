//! How a person has shown who they are.

use std::time::SystemTime;

use axum::http::request::Parts;
use jiff::Timestamp;
use mullion::access::Tenant;
use mullion::store::{Digest, SecretString};
use mullion::{Caller, TokenError};
use serde::{Deserialize, Serialize};

use super::AuthorizationServer;
use crate::access_token::{AccessToken, Holder};
use crate::claims::invalid;
use crate::identity::{display_name, user_id};
use crate::sign_in::IssuerSession;
use crate::{Issuers, MAX_SESSION, PendingSignIn, SignInError};

/// That a person has shown a key, or has signed in at an issuer.
///
/// It holds the issuer's tokens. Between two pages, keep it where nobody can read or change it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Authentication {
    pub(super) holder: Holder,
    pub(super) issuer_session: Option<IssuerSession>,
    pub(super) time: Timestamp,
}

/// Whom an [`Authentication`] stands for.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Person {
    /// The person, in their first tenant.
    pub caller: Caller,
    /// The other tenants that they may choose.
    pub other_tenants: Vec<Tenant>,
    /// The claim that should have named their groups, if their issuer left it out.
    pub missing_groups_claim: Option<String>,
}

impl Person {
    pub(super) fn in_tenant(self, tenant: &Tenant) -> Result<Caller, TokenError> {
        let is_permitted = self.caller.tenant_id() == tenant || self.other_tenants.contains(tenant);
        is_permitted.then(|| self.caller.in_tenant(tenant.clone())).ok_or(TokenError::OtherTenant)
    }
}

impl AuthorizationServer {
    /// Takes a key, and no token: else a client could turn a short token into a grant that outlasts its own.
    pub async fn sign_in_with_key(&self, request: &Parts, key: &str) -> Result<Authentication, TokenError> {
        let (caller, sha256) = (self.endpoint.sign_in_request(request, key, None).await?, Digest::of(key));
        if self.endpoint.key_holder(&sha256).is_none() {
            let why = "a token was given in place of a key";
            self.endpoint.note_refusal(request, caller.actor(), "invalid_credential", why);
            return Err(invalid(why));
        }
        let holder = Holder::Key { user: caller.principal().clone(), sha256 };
        Ok(Authentication { holder, issuer_session: None, time: Timestamp::now() })
    }

    /// Finishes a sign-in from [`Issuers::begin_sign_in_for`], given the query with which the browser came back.
    pub async fn finish_sign_in(
        &self,
        pending: &PendingSignIn,
        query: &str,
    ) -> Result<Authentication, SignInError> {
        let issuers = self.issuers().map_err(|_| SignInError::UnknownIssuer)?;
        let (session, claims) = IssuerSession::start(&issuers, pending, query).await?;
        if let Err(why) = issuers.read(&claims, SystemTime::now()) {
            let [issuer, subject] = ["iss", "sub"].map(|claim| claims.text(claim).unwrap_or_default());
            let (user, name) = (user_id(issuer, subject), display_name(&claims));
            tracing::warn!(?user, name, %why, "refused a sign-in");
            return Err(SignInError::NotAdmitted { user, name, why: why.to_string() });
        }
        Ok(Authentication {
            holder: Holder::Issuer(claims),
            issuer_session: Some(session),
            time: Timestamp::now(),
        })
    }

    /// Whom `authentication` stands for now.
    pub fn person(&self, authentication: &Authentication) -> Result<Person, TokenError> {
        let issuers = self.issuers().map_err(|error| invalid(error.description))?;
        self.person_behind(&issuers, &authentication.holder)
    }

    /// An access token for the page's session with the id `session`. It is not renewed.
    pub fn session_token(
        &self,
        authentication: Authentication,
        session: &str,
    ) -> Result<SecretString, TokenError> {
        let issuers = self.issuers().map_err(|error| invalid(error.description))?;
        let at_issuer = authentication.issuer_session.and_then(|session| session.expires());
        let latest = SystemTime::now() + MAX_SESSION;
        let expires = at_issuer.map_or(latest, |at_issuer| at_issuer.min(latest));
        let token =
            AccessToken { grant: session.to_owned(), tenant: None, expires, holder: authentication.holder };
        token
            .seal(&issuers)
            .map(Into::into)
            .ok_or_else(|| invalid("the user's claims are too long for a token"))
    }

    pub(super) fn person_behind(&self, issuers: &Issuers, holder: &Holder) -> Result<Person, TokenError> {
        match holder {
            Holder::Key { user, sha256 } => {
                let known = self.endpoint.key_holder(sha256).filter(|(caller, _)| caller.principal() == user);
                let (caller, other_tenants) =
                    known.ok_or_else(|| invalid("the key has expired or been revoked"))?;
                Ok(Person { caller, other_tenants, missing_groups_claim: None })
            }
            Holder::Issuer(claims) => {
                let identity = issuers.read(claims, SystemTime::now())?;
                Ok(Person {
                    caller: identity.caller().via("issuer", None),
                    missing_groups_claim: identity.missing_groups_claim,
                    other_tenants: identity.other_tenants,
                })
            }
        }
    }
}
