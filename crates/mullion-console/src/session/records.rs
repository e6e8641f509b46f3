//! What the store knows of sessions and links. It is the same for every replica, and outlasts a restart.

use std::fmt::Display;

use jiff::Timestamp;
use mullion::store::Store;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::problem::Problem;

/// Names one session or link in the store. Every copy of its cookie or URL holds the same.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Handle {
    id: String,
    /// When every copy stops working anyway, so that the store can forget it.
    pub(super) expires: Timestamp,
}

impl Handle {
    pub(super) fn new(expires: Timestamp) -> Result<Self, Error> {
        Ok(Self { id: random_token()?, expires })
    }

    fn started_id(&self) -> String {
        format!("console/started/{}", self.id)
    }

    fn ended_id(&self) -> String {
        format!("console/ended/{}", self.id)
    }
}

pub(super) fn random_token() -> Result<String, Error> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|_| Error::Seal)?;
    Ok(hex::encode(bytes))
}

pub(super) struct Records(pub Store);

impl Records {
    /// A start is recorded too, so that a new or different store cannot bring an ended session back.
    pub async fn start(&self, handle: &Handle) -> Result<(), Problem> {
        self.0.spend(&handle.started_id(), handle.expires).await.map(drop).map_err(unavailable("started"))
    }

    /// Says whether this call was the one that ended it.
    pub async fn end(&self, handle: &Handle) -> Result<bool, Problem> {
        self.0.spend(&handle.ended_id(), handle.expires).await.map_err(unavailable("ended"))
    }

    pub async fn has_started(&self, handle: &Handle) -> Result<bool, Problem> {
        self.0.is_spent(&handle.started_id()).await.map_err(unavailable("checked"))
    }

    pub async fn has_ended(&self, handle: &Handle) -> Result<bool, Problem> {
        self.0.is_spent(&handle.ended_id()).await.map_err(unavailable("checked"))
    }
}

fn unavailable<E: Display>(action: &'static str) -> impl FnOnce(E) -> Problem {
    move |cause| {
        tracing::warn!(%cause, "a console session could not be {action}");
        Problem::unavailable(format!(
            "your session could not be {action}, because the store failed: try again shortly"
        ))
    }
}
