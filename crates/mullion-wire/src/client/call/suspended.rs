//! Calls that wait for their callers' answers.

use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::managed_task::ManagedTask;
use crate::background;
use crate::client::error::ClientError;
use crate::client::request::exchange::Exchange;
use crate::{Hold, RpcError};

const MAX_SUSPENDED: usize = 4096;
const MAX_SUSPENDED_PER_OWNER: usize = 512;

/// What a server is doing for a caller.
pub(crate) enum SuspendedWork {
    /// A request. If it waits for a task's result, that task too.
    Awaited(Exchange, Option<ManagedTask>),
    /// A stateless server's task.
    Polled(ManagedTask),
}

/// Who suspended some work, and under which request. Nothing else can resume it.
#[derive(PartialEq, Eq)]
pub(crate) struct CallIdentity {
    pub owner: String,
    pub method: &'static str,
    pub subject: String,
}

struct SuspendedCall {
    identity: CallIdentity,
    work: SuspendedWork,
    _expiry: AbortOnDropHandle<()>,
}

#[derive(Default)]
pub(crate) struct SuspendedCalls(Mutex<HashMap<String, SuspendedCall>>);

impl SuspendedCalls {
    /// Keeps `work` for `time_limit`. Gives the ticket that names it, and the hold that abandons it.
    pub fn suspend(
        self: &Arc<Self>,
        identity: CallIdentity,
        work: SuspendedWork,
        time_limit: Duration,
    ) -> Result<(String, Hold), ClientError> {
        // Random, so that a ticket from before a restart matches nothing.
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| ClientError::Interrupted(error.to_string()))?;
        let ticket = format!("{:032x}", u128::from_le_bytes(random));

        let mut suspended = self.0.lock();
        let owned = suspended.values().filter(|other| other.identity.owner == identity.owner).count();
        if suspended.len() >= MAX_SUSPENDED || owned >= MAX_SUSPENDED_PER_OWNER {
            return Err(ClientError::Interrupted("too many calls are waiting for answers".to_owned()));
        }
        let abandon = remover(Arc::downgrade(self), ticket.clone());
        let expire = abandon.clone();
        let expiry = background::spawn(async move {
            tokio::time::sleep(time_limit).await;
            expire();
        });
        suspended.insert(
            ticket.clone(),
            SuspendedCall { identity, work, _expiry: AbortOnDropHandle::new(expiry) },
        );
        Ok((ticket, Hold::new(abandon)))
    }

    pub fn resume(&self, ticket: &str, identity: &CallIdentity) -> Result<SuspendedWork, ClientError> {
        let mut suspended = self.0.lock();
        let is_theirs = suspended.get(ticket).is_some_and(|suspended| suspended.identity == *identity);
        let resumed = if is_theirs { suspended.remove(ticket) } else { None };
        let gone = || {
            ClientError::Interrupted("it restarted, or stopped waiting, before the answer came".to_owned())
        };
        resumed.map(|suspended| suspended.work).ok_or_else(gone)
    }

    pub fn contains(&self, ticket: &str) -> bool {
        self.0.lock().contains_key(ticket)
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }
}

fn remover(suspended: Weak<SuspendedCalls>, ticket: String) -> impl FnOnce() + Clone + Send + Sync {
    move || drop(suspended.upgrade().and_then(|suspended| suspended.0.lock().remove(&ticket)))
}

pub(crate) fn no_such_state() -> ClientError {
    ClientError::Rpc(RpcError::invalid_params("The request state is unknown, used or expired"))
}
