//! The `requestState` of a stateless call that asks for input.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::digest;
use super::sealer::{Purpose, Sealer, Unsealed};
use crate::json::members::text;
use crate::{Method, RpcError};

#[derive(Serialize, Deserialize)]
struct SealedState {
    state: String,
    /// Since the Unix epoch.
    expires: Duration,
    /// Whether work waits in the replica that sealed this.
    held: bool,
}

/// Seals `state` for this caller and the request with this digest. `held` says that work waits in this replica.
pub(crate) fn seal_state(
    sealer: &Sealer,
    identity: &str,
    request: [u8; 32],
    state: String,
    held: bool,
    valid_for: Duration,
) -> Result<String, RpcError> {
    let state = SealedState { state, expires: now().saturating_add(valid_for), held };
    sealer.seal(Purpose::State(request), identity, &state)
}

/// Reads `requestState`.
pub(crate) fn open_state(
    sealer: &Sealer,
    identity: &str,
    method: &Method,
    sealed: &RawValue,
) -> Result<Unsealed<String>, RpcError> {
    let open = || sealer.open::<SealedState>(Purpose::State(digest::of(method)?), identity, &text(sealed)?);
    let Unsealed { value, other_replica } = open().ok_or_else(|| {
        RpcError::invalid_params("Invalid requestState: it was not issued to this caller for this request")
    })?;
    if now() >= value.expires {
        return Err(RpcError::invalid_params(
            "The requestState has expired: make the request again without it",
        ));
    }
    Ok(Unsealed { value: value.state, other_replica: other_replica.filter(|_| value.held) })
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
