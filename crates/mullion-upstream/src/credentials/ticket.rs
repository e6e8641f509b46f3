//! What a browser carries for us: whose connection this is, and until when.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chacha20poly1305::aead::{Aead, OsRng, Payload};
use chacha20poly1305::{AeadCore, KeyInit, XChaCha20Poly1305};
use mullion::Caller;
use mullion::access::{Principal, Slug, Tenant};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::grant::now;

pub(super) const LIFE_SECONDS: u64 = 15 * 60;
const NONCE_BYTES: usize = 24;

#[derive(Serialize, Deserialize)]
pub(super) struct Ticket {
    pub app: Slug,
    tenant: Tenant,
    user: Principal,
    expires: u64,
}

impl Ticket {
    pub fn new(app: &Slug, caller: &Caller) -> Self {
        let (tenant, user) = (caller.tenant_id().clone(), caller.principal().clone());
        Self { app: app.clone(), tenant, user, expires: now() + LIFE_SECONDS }
    }

    pub fn holder(&self) -> Caller {
        Caller::new(self.user.clone()).in_tenant(self.tenant.clone())
    }
}

/// A ticket opens only for the purpose that it was sealed for.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    Link,
    /// Finishing the login that has this state.
    Callback(&'a str),
}

impl Purpose<'_> {
    fn binding(self) -> String {
        match self {
            Self::Link => "link".to_owned(),
            Self::Callback(state) => format!("callback {state}"),
        }
    }
}

pub(super) struct Sealer(XChaCha20Poly1305);

impl Sealer {
    pub fn new(secret: &SecretString) -> Self {
        let key =
            Sha256::new_with_prefix("mullion connection tickets\0").chain_update(secret.expose_secret());
        Self(XChaCha20Poly1305::new(&key.finalize()))
    }

    pub fn seal(&self, ticket: &Ticket, purpose: Purpose<'_>) -> Option<String> {
        let (nonce, plain) = (XChaCha20Poly1305::generate_nonce(OsRng), serde_json::to_vec(ticket).ok()?);
        let sealed =
            self.0.encrypt(&nonce, Payload { msg: &plain, aad: purpose.binding().as_bytes() }).ok()?;
        Some(URL_SAFE_NO_PAD.encode([&nonce[..], &sealed].concat()))
    }

    pub fn open(&self, sealed: &str, purpose: Purpose<'_>) -> Option<Ticket> {
        let bytes = URL_SAFE_NO_PAD.decode(sealed).ok()?;
        let (nonce, msg) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        let plain = self.0.decrypt(nonce.into(), Payload { msg, aad: purpose.binding().as_bytes() }).ok()?;
        serde_json::from_slice(&plain).ok().filter(|ticket: &Ticket| ticket.expires > now())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_opens_only_in_time_for_its_purpose_and_under_its_secret() {
        let sealer = Sealer::new(&"one".into());
        let mut ticket = Ticket::new(&"app".parse().unwrap(), &Caller::default());
        let sealed = sealer.seal(&ticket, Purpose::Callback("a")).unwrap();
        assert!(sealer.open(&sealed, Purpose::Callback("a")).is_some());
        assert!(
            sealer.open(&sealed, Purpose::Callback("b")).or(sealer.open(&sealed, Purpose::Link)).is_none()
        );
        assert!(Sealer::new(&"two".into()).open(&sealed, Purpose::Callback("a")).is_none());
        ticket.expires = now();
        assert!(sealer.open(&sealer.seal(&ticket, Purpose::Link).unwrap(), Purpose::Link).is_none());
    }
}
