//! Writes calls to the audit log, in batches, off the request path.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use mullion_store::{AuditRecord, Store};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

/// The most records that wait to be written. Beyond it a record is lost, and counted.
const MAX_QUEUED: usize = 100_000;
/// The most bytes of arguments that wait with them.
const MAX_QUEUED_BYTES: usize = 64 << 20;
/// How long records are collected before they are written together.
const BATCH_WINDOW: Duration = Duration::from_millis(100);

pub(crate) struct AuditWriter {
    store: Store,
    queue: Mutex<Queue>,
    arrived: Notify,
    /// Held while a batch is written, so that a flush also waits for the one before it.
    writing: tokio::sync::Mutex<()>,
    lost: AtomicU64,
}

#[derive(Default)]
struct Queue {
    records: Vec<AuditRecord>,
    bytes: usize,
}

impl AuditWriter {
    pub fn new(store: Store) -> Self {
        let (queue, arrived, writing, lost) = Default::default();
        Self { store, queue, arrived, writing, lost }
    }

    pub fn push(&self, record: AuditRecord) {
        let mut queue = self.queue.lock();
        if queue.records.len() >= MAX_QUEUED || queue.bytes >= MAX_QUEUED_BYTES {
            self.lost.fetch_add(1, Ordering::Relaxed);
            return;
        }
        queue.bytes += record.arguments.as_ref().map_or(0, String::len);
        queue.records.push(record);
        if queue.records.len() == 1 {
            self.arrived.notify_one();
        }
    }

    pub fn lost(&self) -> u64 {
        self.lost.load(Ordering::Relaxed)
    }

    /// Writes all that has been queued so far.
    pub async fn flush(&self) {
        let _writing = self.writing.lock().await;
        let records = {
            let mut queue = self.queue.lock();
            // The next batch is likely as large, and would be moved each time that it doubled.
            let next = Queue { records: Vec::with_capacity(queue.records.len()), bytes: 0 };
            std::mem::replace(&mut *queue, next).records
        };
        if records.is_empty() {
            return;
        }
        if let Err(error) = self.store.append_audit(&records).await {
            let count = records.len() as u64;
            let lost = self.lost.fetch_add(count, Ordering::Relaxed) + count;
            tracing::error!(%error, lost, "could not write calls to the audit log");
        }
    }

    /// Writes batches until `stopping`. A batch that is being written is finished first.
    pub async fn run(self: Arc<Self>, stopping: CancellationToken) {
        let batch = async || {
            self.arrived.notified().await;
            tokio::time::sleep(BATCH_WINDOW).await;
        };
        while stopping.run_until_cancelled(batch()).await.is_some() {
            self.flush().await;
        }
    }
}
