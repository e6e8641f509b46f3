//! Finds the request that an error with no id answers.
//!
//! A server sends one when it fails before it has read the id. But some also answer a notification that way, and
//! blaming a request for that would fail a call that is going well.

use std::time::Duration;

use tokio::time::Instant;

use crate::RpcError;
use crate::client::error::ClientError;

/// How soon a server is taken to answer a notification, if it does.
const NOTIFICATION_WINDOW: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct AnonymousErrors {
    /// When the last notification or answer was sent, until the server has shown that it is past that message.
    one_way_sent: Option<Instant>,
    unassigned: Option<Unassigned>,
}

/// Errors that answer some of `candidates`.
struct Unassigned {
    last: RpcError,
    count: usize,
    candidates: Vec<u64>,
}

/// The requests that have failed, and why.
pub(crate) type Failed = (Vec<u64>, ClientError);

impl AnonymousErrors {
    pub fn sent_one_way(&mut self) {
        self.one_way_sent = Some(Instant::now());
    }

    /// Notes an error that came while the requests `running` had no response.
    pub fn received(&mut self, error: &RpcError, running: Vec<u64>) -> Option<Failed> {
        let is_unknown_method = error.code == RpcError::METHOD_NOT_FOUND;
        if self.one_way_sent.is_some_and(|sent| is_unknown_method || sent.elapsed() < NOTIFICATION_WINDOW) {
            return None;
        }
        let count = self.unassigned.as_ref().map_or(1, |earlier| earlier.count + 1);
        self.unassigned = Some(Unassigned { last: error.clone(), count, candidates: running });
        self.assign()
    }

    /// Notes that the request `id`, which was made at `made`, got a response of its own.
    pub fn answered(&mut self, id: u64, made: Instant) -> Option<Failed> {
        self.one_way_sent.take_if(|sent| *sent <= made);
        self.unassigned.as_mut()?.candidates.retain(|candidate| *candidate != id);
        self.assign()
    }

    /// Notes that the request `id` will get no response. An error may have been its own, so none is assigned.
    pub fn abandoned(&mut self, id: u64) {
        self.unassigned.take_if(|unassigned| unassigned.candidates.contains(&id));
    }

    /// Fails the candidates once there are no more of them than errors.
    fn assign(&mut self) -> Option<Failed> {
        let Unassigned { last, count, candidates } =
            self.unassigned.take_if(|unassigned| unassigned.candidates.len() <= unassigned.count)?;
        // With several errors, any one could be another caller's.
        let several = || ClientError::Malformed("it is an error that names no request".to_owned());
        Some((candidates, if count == 1 { ClientError::Rpc(last) } else { several() }))
    }
}
