//! Work that waits for its caller's answers.

use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::ClientError;
use super::call::Work;
use crate::{Hold, RpcError};

const MAX_PARKED: usize = 4096;
const MAX_PARKED_PER_OWNER: usize = 512;

/// Who parked some work, and under which request. Nothing else can resume it.
#[derive(PartialEq, Eq)]
pub(super) struct Claim {
    pub owner: String,
    pub method: &'static str,
    pub subject: String,
}

struct Parked {
    claim: Claim,
    work: Work,
    _expiry: AbortOnDropHandle<()>,
}

#[derive(Default)]
pub(super) struct Parking(Mutex<HashMap<String, Parked>>);

impl Parking {
    /// Keeps `work` for `patience`. Gives the ticket that names it, and the hold that abandons it.
    pub fn park(
        self: &Arc<Self>,
        claim: Claim,
        work: Work,
        patience: Duration,
    ) -> Result<(String, Hold), ClientError> {
        // Random, so that a ticket from before a restart names nothing after it.
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| ClientError::Interrupted(error.to_string()))?;
        let ticket = format!("{:032x}", u128::from_le_bytes(random));

        let mut parked = self.0.lock();
        let owned = parked.values().filter(|other| other.claim.owner == claim.owner).count();
        if parked.len() >= MAX_PARKED || owned >= MAX_PARKED_PER_OWNER {
            return Err(ClientError::Interrupted("too many calls are waiting for answers".to_owned()));
        }
        let abandon = abandoner(Arc::downgrade(self), ticket.clone());
        let expire = abandon.clone();
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(patience).await;
            expire();
        });
        parked.insert(ticket.clone(), Parked { claim, work, _expiry: AbortOnDropHandle::new(expiry) });
        Ok((ticket, Hold::new(abandon)))
    }

    pub fn resume(&self, ticket: &str, claim: &Claim) -> Result<Work, ClientError> {
        let mut parked = self.0.lock();
        let is_theirs = parked.get(ticket).is_some_and(|parked| parked.claim == *claim);
        let resumed = if is_theirs { parked.remove(ticket) } else { None };
        resumed.map(|parked| parked.work).ok_or_else(no_such_state)
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }
}

fn abandoner(parking: Weak<Parking>, ticket: String) -> impl FnOnce() + Clone + Send + Sync {
    move || drop(parking.upgrade().and_then(|parking| parking.0.lock().remove(&ticket)))
}

pub(super) fn no_such_state() -> ClientError {
    ClientError::Rpc(RpcError::invalid_params("The request state is unknown, used or expired"))
}
