//! Telling callers that what their own instance lists has changed.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::stream::{self, StreamExt};
use mullion::provider::{BoxStream, ContentKind, Offer};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::isolation::InstanceKey;
use crate::offers::changed_content;

/// For each instance that is watched, what its callers were last shown. It outlasts the instance.
#[derive(Default)]
pub(crate) struct ContentWatchers(Mutex<HashMap<InstanceKey, watch::Sender<Option<Arc<Offer>>>>>);

impl ContentWatchers {
    /// The changes from `current` on. With no `current`, the first list is no change: nobody has been shown another.
    pub fn subscribe(
        &self,
        key: InstanceKey,
        current: Option<Arc<Offer>>,
    ) -> BoxStream<'static, ContentKind> {
        let mut senders = self.0.lock();
        // Swept when the table is full, so that the cost of it is spread over the insertions.
        if senders.len() == senders.capacity() {
            senders.retain(|_, sender| !sender.is_closed());
            let count = senders.len();
            senders.reserve(count);
        }
        let sender = senders.entry(key).or_default();
        if sender.is_closed() {
            sender.send_replace(current);
        }
        let (receiver, last) = (sender.subscribe(), sender.borrow().clone());
        let changes = stream::unfold((receiver, last), async |(mut receiver, last)| {
            receiver.changed().await.ok()?;
            let latest = receiver.borrow_and_update().clone();
            let kinds = last.zip(latest.clone()).map(|(last, latest)| changed_content(&last, &latest));
            Some((stream::iter(kinds.into_iter().flatten()), (receiver, latest)))
        });
        changes.flatten().boxed()
    }

    /// Records what a caller was shown before its instance has listed anything.
    pub fn update_if_unknown(&self, key: &InstanceKey, offer: Arc<Offer>) {
        if let Some(sender) = self.0.lock().get(key).filter(|sender| sender.borrow().is_none()) {
            sender.send_replace(Some(offer));
        }
    }

    pub fn update(&self, key: &InstanceKey, offer: Arc<Offer>) {
        if let Some(sender) = self.0.lock().get(key) {
            sender.send_replace(Some(offer));
        }
    }
}
