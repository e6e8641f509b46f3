//! Who watches which resources.

use std::collections::BTreeSet;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};

#[derive(Default)]
pub(crate) struct Watchers {
    pub by_uri: Mutex<HashMap<String, HashMap<u64, mpsc::Sender<String>>>>,
    /// Counts the changes to the set of URIs.
    pub wanted: watch::Sender<u64>,
    /// The count up to which the server has been told.
    pub applied: watch::Sender<u64>,
}

impl Watchers {
    /// Tells those who watch `updated`, or a resource that it is a part of.
    pub fn notify(&self, updated: &str) {
        let by_uri = self.by_uri.lock();
        let concerned = by_uri.iter().filter(|(uri, _)| {
            let rest = updated.strip_prefix(uri.as_str());
            rest.is_some_and(|rest| {
                rest.is_empty() || uri.ends_with('/') || rest.starts_with(['/', '#', '?'])
            })
        });
        for watcher in concerned.flat_map(|(_, watchers)| watchers.values()) {
            let _ = watcher.try_send(updated.to_owned());
        }
    }

    pub fn notify_all(&self) {
        for (uri, watchers) in self.by_uri.lock().iter() {
            watchers.values().for_each(|watcher| _ = watcher.try_send(uri.clone()));
        }
    }

    pub fn uris(&self) -> BTreeSet<String> {
        self.by_uri.lock().keys().cloned().collect()
    }
}
