//! The requests of one client that a notification can cancel.

use std::sync::Arc;

use foldhash::HashMap;
use futures_util::future::{AbortHandle, Abortable};
use futures_util::stream::AbortRegistration;
use parking_lot::Mutex;
use serde_json::value::RawValue;

use crate::Json;
use crate::protocol::peer::CancelReason;
use crate::rpc::message::same_id;

#[derive(Default)]
pub(crate) struct InFlight(Mutex<Requests>);

/// Keyed by our own numbers, since a client may reuse an id.
#[derive(Default)]
struct Requests {
    last_number: u64,
    requests: HashMap<u64, Running>,
}

struct Running {
    id: Json,
    handle: AbortHandle,
    reason: CancelReason,
}

/// Removes its request from the table on drop.
struct Registration {
    owner: Arc<InFlight>,
    number: u64,
}

/// Runs one request, unless a notification cancels it.
pub(crate) struct Cancellable(Registration, AbortRegistration);

impl InFlight {
    pub fn register(self: &Arc<Self>, id: &RawValue, reason: CancelReason) -> Cancellable {
        let (handle, registration) = AbortHandle::new_pair();
        let request = Running { id: id.to_owned(), handle, reason };
        let mut table = self.0.lock();
        table.last_number += 1;
        let number = table.last_number;
        table.requests.insert(number, request);
        Cancellable(Registration { owner: Arc::clone(self), number }, registration)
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

impl Cancellable {
    /// The output of `work`, or `None` if the request is cancelled first.
    pub async fn run<T>(self, work: impl Future<Output = T>) -> Option<T> {
        let Self(_registration, registration) = self;
        Abortable::new(work, registration).await.ok()
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.owner.0.lock().requests.remove(&self.number);
    }
}
