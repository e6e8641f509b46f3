//! Whom a request to an upstream is made for.

use mullion::provider::Permit;
use serde::{Deserialize, Serialize};

/// What the gateway calls itself when it lists an upstream's tools. No user's token lacks a tenant, as its own does.
const GATEWAY: &str = "mullion:gateway";

/// Serializes as a JWT's claims.
#[derive(PartialEq, Serialize)]
pub(super) struct Subject {
    #[serde(rename = "sub")]
    user: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<String>,
    groups: Vec<String>,
    /// The access token that the caller signed in with, if it is to be exchanged.
    #[serde(skip)]
    pub token: Option<String>,
}

impl Subject {
    pub fn gateway() -> Self {
        Self { user: GATEWAY.to_owned(), tenant: None, groups: Vec::new(), token: None }
    }

    /// It has the caller's token only if `issuer` has issued that, so that no other server comes to see it.
    pub fn of(permit: &Permit, issuer: Option<&str>) -> Self {
        let caller = permit.caller();
        let mut groups: Vec<_> = permit.groups().map(str::to_owned).collect();
        groups.sort_unstable();
        let token = permit.verified_token().filter(|token| issuer.is_some_and(|it| is_issued_by(token, it)));
        Self {
            user: caller.user().to_owned(),
            tenant: Some(caller.tenant().to_owned()),
            groups,
            token: token.map(str::to_owned),
        }
    }

    pub fn is_gateway(&self) -> bool {
        self.tenant.is_none()
    }
}

/// The token's signature was checked at sign-in.
fn is_issued_by(token: &str, issuer: &str) -> bool {
    #[derive(Deserialize)]
    struct Claims {
        iss: String,
    }
    jsonwebtoken::dangerous::insecure_decode_claims::<Claims>(token)
        .is_ok_and(|claims| claims.iss.trim_end_matches('/') == issuer.trim_end_matches('/'))
}
