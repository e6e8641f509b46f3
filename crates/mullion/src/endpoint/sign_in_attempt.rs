//! An HTTP request on its way in. The store is told of each refusal, and of each key's use.

use http::request::Parts;
use mullion_access::Tenant;
#[cfg(feature = "store")]
use mullion_store::{Actor, AuditKind, AuditRecord, Key, Verdict};

use super::Endpoint;
use super::sign_in::{Refused, sign_in};
use crate::address::Address;
use crate::caller::Caller;
use crate::runtime::Runtime;
use crate::verifier::TokenError;

/// A request that has yet to be let in.
pub(super) struct SignInAttempt<'a> {
    pub runtime: &'a Runtime,
    pub request: &'a Parts,
    pub address: Address,
}

impl Endpoint {
    /// As [`sign_in`](Self::sign_in), for a page. The audit log gets the request's address, and any refusal.
    pub async fn sign_in_request(
        &self,
        request: &Parts,
        token: &str,
        tenant: Option<&Tenant>,
    ) -> Result<Caller, TokenError> {
        SignInAttempt { runtime: &self.runtime, request, address: Address::of(request) }
            .with(token, tenant)
            .await
    }

    /// Tells the audit log of a sign-in that was refused elsewhere, and of whom if that is known.
    #[cfg(feature = "store")]
    #[doc(hidden)]
    pub fn note_refusal(&self, request: &Parts, actor: Actor, outcome: &'static str, reason: &str) {
        SignInAttempt { runtime: &self.runtime, request, address: Address::of(request) }
            .count(actor, None, outcome, reason);
    }
}

impl SignInAttempt<'_> {
    pub async fn with(&self, token: &str, tenant: Option<&Tenant>) -> Result<Caller, TokenError> {
        let Refused { error, holder } = match sign_in(self.runtime, token, tenant).await {
            Ok(caller) => {
                #[cfg(feature = "store")]
                if let Some(audit) = &self.runtime.audit {
                    audit.note_key_use(&caller);
                }
                return Ok(caller.with_address(self.address));
            }
            Err(refused) => refused,
        };
        match &error {
            TokenError::Invalid(why) => self.record(holder, token, "invalid_credential", why),
            TokenError::OtherTenant => {
                let reason = "the credential does not permit the tenant that was asked for";
                self.record(holder, "", "other_tenant", reason);
            }
            TokenError::Unavailable(_) => {}
        }
        Err(error)
    }

    /// It is refused before any token is checked.
    pub fn refuse(&self, outcome: &'static str, reason: &str) {
        self.record(None, "", outcome, reason);
    }

    #[cfg(feature = "store")]
    fn record(&self, caller: Option<Caller>, token: &str, outcome: &'static str, reason: &str) {
        let mut actor = caller.as_ref().map_or_else(|| Actor::new("", "http"), Caller::actor);
        actor.key_id = actor.key_id.or_else(|| Key::id_in(token).map(Into::into));
        self.count(actor, caller.map(|caller| caller.tenant_id().clone()), outcome, reason);
    }

    #[cfg(feature = "store")]
    fn count(&self, mut actor: Actor, tenant: Option<Tenant>, outcome: &'static str, reason: &str) {
        /// Of a text that the refused client may have chosen.
        const MAX_CHARACTERS: usize = 200;
        let bounded = |text: &str| text.chars().take(MAX_CHARACTERS).collect::<String>();

        let Some(audit) = &self.runtime.audit else { return };
        (actor.address, actor.forwarded_for) = (self.address.peer, self.address.forwarded_for);
        let agent = self.request.headers.get(http::header::USER_AGENT).and_then(|agent| agent.to_str().ok());
        actor.client = agent.map(|agent| bounded(agent).into());
        let mut record = AuditRecord::new(AuditKind::SignIn, actor, "sign_in", Verdict::Denied);
        record.tenant = tenant;
        (record.outcome, record.reason) = (Some(outcome.into()), bounded(reason));
        audit.count_refusal(record);
    }

    #[cfg(not(feature = "store"))]
    fn record(&self, _caller: Option<Caller>, _token: &str, _outcome: &'static str, _reason: &str) {}
}
