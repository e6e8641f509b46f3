//! The requests of one client that a notification can cancel.

use std::sync::Arc;

use foldhash::HashMap;
use futures_util::future::{AbortHandle, Abortable};
use futures_util::stream::AbortRegistration;
use parking_lot::Mutex;
use serde_json::value::RawValue;

use crate::Json;
use crate::message::same_id;
use crate::peer::CancelReason;

#[derive(Default)]
pub(super) struct InFlight(Mutex<Table>);

/// Keyed by our own numbers, since a careless client repeats its ids.
#[derive(Default)]
struct Table {
    last_number: u64,
    requests: HashMap<u64, Running>,
}

struct Running {
    id: Json,
    handle: AbortHandle,
    reason: CancelReason,
}

/// A request's entry, removed on drop.
struct Entry {
    owner: Arc<InFlight>,
    number: u64,
}

/// The right to run one request until it is cancelled.
pub(super) struct Ticket(Entry, AbortRegistration);

impl InFlight {
    pub fn enter(self: &Arc<Self>, id: &RawValue, reason: CancelReason) -> Ticket {
        let (handle, registration) = AbortHandle::new_pair();
        let request = Running { id: id.to_owned(), handle, reason };
        let mut table = self.0.lock();
        table.last_number += 1;
        let number = table.last_number;
        table.requests.insert(number, request);
        Ticket(Entry { owner: Arc::clone(self), number }, registration)
    }

    pub fn cancel(&self, id: &RawValue, reason: Option<&RawValue>) {
        for request in self.0.lock().requests.values().filter(|request| same_id(id, &request.id)) {
            if let Some(reason) = reason {
                request.reason.get_or_init(|| reason.to_owned());
            }
            request.handle.abort();
        }
    }

    pub fn cancel_all(&self) {
        self.0.lock().requests.values().for_each(|request| request.handle.abort());
    }
}

impl Ticket {
    /// The output of `work`, or `None` if the request is cancelled first.
    pub async fn run<T>(self, work: impl Future<Output = T>) -> Option<T> {
        let Self(_entry, registration) = self;
        Abortable::new(work, registration).await.ok()
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.owner.0.lock().requests.remove(&self.number);
    }
}
