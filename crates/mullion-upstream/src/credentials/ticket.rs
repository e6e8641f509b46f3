//! What a browser carries for us: whose connection this is, and until when.

use mullion::Caller;
use mullion::access::{Principal, Slug, Tenant};
use mullion_wire::Seal;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::grant::now;

pub(super) const LIFE_SECONDS: u64 = 15 * 60;

#[derive(Serialize, Deserialize)]
pub(super) struct Ticket {
    pub app: Slug,
    tenant: Tenant,
    user: Principal,
    /// Whether the account that is connected may list the tools for everyone.
    pub is_operators: bool,
    expires: u64,
}

impl Ticket {
    pub fn new(app: &Slug, caller: &Caller) -> Self {
        let (tenant, user) = (caller.tenant_id().clone(), caller.principal().clone());
        Self { app: app.clone(), tenant, user, is_operators: false, expires: now() + LIFE_SECONDS }
    }

    pub fn renewed(self) -> Self {
        Self { expires: now() + LIFE_SECONDS, ..self }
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

pub(super) struct Sealer(Seal);

impl Sealer {
    pub fn new(secret: &SecretString) -> Self {
        Self(Seal::new("mullion connection tickets", Some(secret.expose_secret().as_bytes())))
    }

    pub fn seal(&self, ticket: &Ticket, purpose: Purpose<'_>) -> Option<String> {
        self.0.close(purpose.binding().as_bytes(), ticket)
    }

    pub fn open(&self, sealed: &str, purpose: Purpose<'_>) -> Option<Ticket> {
        self.0.open(purpose.binding().as_bytes(), sealed).filter(|ticket: &Ticket| ticket.expires > now())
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
