//! How a person has shown who they are.

use std::time::SystemTime;

use jiff::Timestamp;
use mullion::access::Tenant;
use mullion::store::{Digest, SecretString};
use mullion::{Caller, TokenError};
use serde::{Deserialize, Serialize};

use super::AuthorizationServer;
use crate::access_token::{AccessToken, Holder};
use crate::claims::invalid;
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
    pub fn sign_in_with_key(&self, key: &str) -> Result<Authentication, TokenError> {
        let sha256 = Digest::of(key);
        let (caller, _) = self.endpoint.key_holder(&sha256).ok_or_else(|| invalid("the key is not known"))?;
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
            tracing::warn!(issuer = claims.text("iss"), sub = ?claims.text("sub"), %why, "refused a sign-in");
            return Err(SignInError::NotAdmitted(why.to_string()));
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
                let groups_claim = issuers.of(&identity.user).map(|issuer| &issuer.settings.groups_claim);
                Ok(Person {
                    caller: identity.caller().via("token", None),
                    missing_groups_claim: groups_claim
                        .filter(|claim| !claim.is_empty() && !claims.has(claim))
                        .cloned(),
                    other_tenants: identity.other_tenants,
                })
            }
        }
    }
}
