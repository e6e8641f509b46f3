//! From a bearer token to a caller.

use std::time::{Duration, Instant};

use mullion_access::Tenant;
use sha2::{Digest, Sha256};

use super::Endpoint;
use crate::caller::Caller;
use crate::catalogue::Snapshot;
use crate::runtime::Runtime;
use crate::runtime::lease::LAPSED;
use crate::verifier::{TokenError, Verified};

/// How long a token that the verifier accepted is not verified again.
const REMEMBERED: Duration = Duration::from_secs(60);

impl Endpoint {
    /// The caller that a key or a verifier's token stands for, in its own tenant or in another that it may choose.
    ///
    /// The caller stops counting when its key is revoked or its token expires.
    pub async fn sign_in(&self, token: &str, tenant: Option<&Tenant>) -> Result<Caller, TokenError> {
        sign_in(&self.runtime, token, tenant).await.map_err(|refused| refused.error)
    }
}

/// Why a token was refused, and whose it is, if it is genuine.
pub(super) struct Refused {
    pub error: TokenError,
    #[cfg_attr(not(feature = "http"), expect(dead_code))]
    pub holder: Option<Caller>,
}

impl From<TokenError> for Refused {
    fn from(error: TokenError) -> Self {
        Self { error, holder: None }
    }
}

pub(super) async fn sign_in(
    runtime: &Runtime,
    token: &str,
    tenant: Option<&Tenant>,
) -> Result<Caller, Refused> {
    if !runtime.lease.is_held() {
        return Err(TokenError::Unavailable(LAPSED.to_owned()).into());
    }
    let digest: [u8; 32] = Sha256::digest(token).into();
    let (verifier, remembered) = {
        let snapshot = runtime.snapshot.load();
        if let Some(holder) = snapshot.key_holder(&digest) {
            return choose(&holder.caller, &holder.other_tenants, tenant);
        }
        let known = snapshot.tokens.get(&digest).filter(|known| known.1.elapsed() < REMEMBERED);
        if let Some((verified, _)) = known.as_deref().filter(|known| !known.0.caller.has_expired()) {
            return caller_of(&snapshot, verified, tenant);
        }
        (snapshot.host.verifier.clone(), snapshot.tokens.clone())
    };
    let verifier = verifier.ok_or_else(|| TokenError::Invalid("the key is not known".to_owned()))?;
    let mut verified = verifier.verify(token).await?;
    verified.caller = verified.caller.with_token(token);
    if verified.caller.has_expired() {
        return Err(TokenError::Invalid("the token has expired".to_owned()).into());
    }
    let snapshot = runtime.snapshot.load();
    if let Some(key) = &verified.key {
        verified.caller = as_key_holder(&snapshot, key, &verified.caller)
            .ok_or_else(|| grant_has_ended(&verified.caller))?;
    }
    let caller = caller_of(&snapshot, &verified, tenant);
    remembered.insert(digest, (verified, Instant::now()).into());
    caller
}

/// The key's own caller, under the grant and until the expiry of `granted`.
fn as_key_holder(snapshot: &Snapshot, key: &[u8; 32], granted: &Caller) -> Option<Caller> {
    let holder =
        snapshot.key_holder(key).filter(|holder| holder.caller.principal() == granted.principal())?;
    let caller = holder.caller.clone().in_tenant(granted.tenant_id().clone());
    Some(caller.with_grant(granted.grant()?).until(granted.expires()?))
}

fn caller_of(snapshot: &Snapshot, verified: &Verified, tenant: Option<&Tenant>) -> Result<Caller, Refused> {
    if verified.caller.grant().is_some() && !snapshot.accepts(&verified.caller) {
        return Err(grant_has_ended(&verified.caller));
    }
    choose(&verified.caller, &verified.other_tenants, tenant)
}

fn grant_has_ended(holder: &Caller) -> Refused {
    let error = TokenError::Invalid("the token's grant has ended, or the key behind it has".to_owned());
    Refused { error, holder: Some(holder.clone()) }
}

fn choose(caller: &Caller, others: &[Tenant], asked: Option<&Tenant>) -> Result<Caller, Refused> {
    match asked.filter(|asked| *asked != caller.tenant_id()) {
        None => Ok(caller.clone()),
        Some(asked) if others.contains(asked) => Ok(caller.clone().in_tenant(asked.clone())),
        Some(_) => Err(Refused { error: TokenError::OtherTenant, holder: Some(caller.clone()) }),
    }
}
