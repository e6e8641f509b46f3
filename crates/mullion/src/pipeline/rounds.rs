//! A call that asks for input is one call in several rounds.
//!
//! The state that its client carries has the gateway's part around the provider's. The wire seals it to the
//! caller and the request. Here it is made to work once.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use mullion_access::Slug;
use mullion_wire::{Hold, InputRequired, Request, RpcError, to_json};
use serde::{Deserialize, Serialize};

use super::stop::Stop;
use crate::observer::Ending;
use crate::recording::CallRecord;
use crate::runtime::Runtime;

/// Outlasts the wire's own time-out and the difference between replicas' clocks, so that no state is forgotten
/// while it could still be opened.
const EXPIRY_MARGIN: Duration = Duration::from_secs(30);
/// It keeps a sum of times in range.
const MAX_LIFETIME: Duration = Duration::from_hours(24 * 365);

/// What a call's earlier rounds have settled.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Progress {
    pub is_charged: bool,
    /// Who approved it, in words, by the digest of what was approved.
    pub approved: BTreeMap<String, String>,
    /// The digest of what its own person was last asked to confirm.
    pub confirming: Option<String>,
    /// The time on its record, so that any replica can replace the one that says that it is running.
    pub began: Option<SystemTime>,
    /// The size that its result had before it was cut. No round follows that.
    #[serde(skip)]
    pub uncut_bytes: Option<usize>,
    /// What waits in the provider. It is abandoned unless this round gets there.
    #[serde(skip)]
    pub hold: Option<Hold>,
}

#[derive(Serialize, Deserialize)]
struct State {
    id: String,
    expires: SystemTime,
    /// The app that asked, since several may be tried for one resource.
    app: Option<Slug>,
    progress: Progress,
    provider: Option<String>,
}

/// Which round of its call a request is.
pub(super) enum Round {
    First,
    Later {
        app: Option<Slug>,
        progress: Progress,
        /// The call's record, if its last round was on this replica.
        record: Option<Box<CallRecord>>,
    },
    /// It brought state that cannot be used.
    Refused(Stop),
}

impl Round {
    pub fn app(&self) -> Option<&Slug> {
        match self {
            Self::Later { app, .. } => app.as_ref(),
            _ => None,
        }
    }

    pub fn began(&self) -> Option<SystemTime> {
        match self {
            Self::Later { progress, .. } => progress.began,
            _ => None,
        }
    }

    pub fn take_record(&mut self) -> Option<CallRecord> {
        match self {
            Self::Later { record, .. } => record.take().map(|record| *record),
            _ => None,
        }
    }
}

/// Uses up the request's state, and leaves the provider's part in its place.
pub(super) async fn resume(runtime: &Runtime, request: &mut Request) -> Round {
    let Some(text) = request.resume.state.take() else { return Round::First };
    let refuse = |why: &str| {
        let error =
            RpcError::invalid_params(format!("The requestState {why}: make the request again without it"));
        Round::Refused(Stop::error(Ending::Refused, error).because(format!("its request state {why}")))
    };
    let Ok(State { id, expires, app, progress, provider }) = serde_json::from_str(&text) else {
        return refuse("is not valid");
    };
    if expires <= SystemTime::now() {
        return refuse("has expired");
    }
    match Box::pin(runtime.suspended.spend(&id, expires)).await {
        Ok(true) => {
            request.resume.state = provider;
            let progress = Progress { hold: runtime.suspended.take_hold(&id), ..progress };
            Round::Later { app, progress, record: runtime.suspended.take(&id).map(Box::new) }
        }
        Ok(false) => refuse("has already been used"),
        Err(error) => {
            crate::log::error!(%error, "could not mark a request's state as used");
            let error = RpcError::internal("The call cannot be resumed just now. Try again shortly.");
            Round::Refused(Stop::error(Ending::Failed, error))
        }
    }
}

/// Leaves the waiting work to the provider, which this round is about to reach.
pub(super) fn release_hold(progress: &mut Progress) {
    if let Some(hold) = progress.hold.take() {
        hold.release();
    }
}

/// Wraps the provider's state, and keeps the call's record until its next round.
pub(super) fn suspend(
    runtime: &Runtime,
    input: &mut InputRequired,
    app: Option<Slug>,
    progress: Progress,
    record: &mut Option<CallRecord>,
) -> Result<(), RpcError> {
    let mut id = [0; 16];
    getrandom::fill(&mut id).map_err(|error| RpcError::internal(error.to_string()))?;
    let lifetime = runtime.server.limits.input_timeout.min(MAX_LIFETIME) + EXPIRY_MARGIN;
    let expires = SystemTime::now() + lifetime;
    let progress = Progress { began: record.as_ref().map(|record| record.time), ..progress };
    let state = State {
        id: format!("{:032x}", u128::from_be_bytes(id)),
        expires,
        app,
        progress,
        provider: input.state.take(),
    };
    if let Some(hold) = &mut input.hold {
        runtime.suspended.keep_hold(&state.id, hold.share(), expires);
    }
    *record = record.take().and_then(|record| runtime.suspended.keep(&state.id, record, expires));
    input.state = Some(to_json(&state).get().to_owned());
    Ok(())
}
