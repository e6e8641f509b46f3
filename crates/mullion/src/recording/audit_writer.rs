//! Writes records to the audit log, in batches, off the request path.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use mullion_store::{Actor, AuditBatch, AuditKind, AuditRecord, Store, Verdict};
use mullion_wire::background;
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use slab::Slab;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::call_record::CallRecord;
use super::key_uses::KeyUses;
use super::refusals::Refusals;
use crate::caller::Caller;

/// The most records that wait to be written. Beyond it a record is lost, and counted.
const MAX_QUEUED: usize = 100_000;
/// The most bytes of arguments and other texts that wait with them.
const MAX_QUEUED_BYTES: usize = 64 << 20;
/// How long records are collected before they are written together.
const BATCH_WINDOW: Duration = Duration::from_millis(100);
const RETRY_EVERY: Duration = Duration::from_secs(1);
/// A session's subscriptions are all made anew when it adds one. That is not recorded again within this time.
const SAME_SUBSCRIPTION: Duration = Duration::from_mins(1);
const REMEMBERED_SUBSCRIPTIONS: usize = 4096;

pub(crate) struct AuditWriter {
    store: Store,
    queue: Mutex<Queue>,
    arrived: Notify,
    /// The batch that is being written, or whose writing failed. A flush waits for it.
    batch: tokio::sync::Mutex<AuditBatch>,
    /// The calls in flight, kept here so that one sweep finds the slow ones and no call needs a timer.
    running: Mutex<Slab<CallRecord>>,
    refusals: Mutex<Refusals>,
    key_uses: Mutex<KeyUses>,
    subscriptions: Cache<(Caller, String), Instant>,
    lost: AtomicU64,
}

#[derive(Default)]
struct Queue {
    records: AuditBatch,
    /// How many records it has had no room for.
    lost: u32,
}

/// Names a call in flight.
pub(crate) struct RunningCall(usize);

impl AuditWriter {
    pub fn new(store: Store) -> Self {
        let (queue, arrived, batch, running, refusals, key_uses, lost) = Default::default();
        let subscriptions = Cache::new(REMEMBERED_SUBSCRIPTIONS);
        Self { store, queue, arrived, batch, running, refusals, key_uses, subscriptions, lost }
    }

    pub fn push(&self, record: AuditRecord) {
        let mut queue = self.queue.lock();
        if queue.records.len() >= MAX_QUEUED || queue.records.text_bytes() >= MAX_QUEUED_BYTES {
            queue.lost = queue.lost.saturating_add(1);
            self.lost.fetch_add(1, Ordering::Relaxed);
            return;
        }
        queue.records.push(&record);
        if queue.records.len() == 1 {
            self.arrived.notify_one();
        }
    }

    pub fn lost(&self) -> u64 {
        self.lost.load(Ordering::Relaxed)
    }

    /// Keeps a call's record while it runs.
    pub fn begin_call(&self, record: CallRecord) -> RunningCall {
        RunningCall(self.running.lock().insert(record))
    }

    pub fn end_call(&self, RunningCall(key): RunningCall) -> Option<CallRecord> {
        self.running.lock().try_remove(key)
    }

    /// Whether the caller has not subscribed to `uri` just before.
    pub fn is_new_subscription(&self, caller: &Caller, uri: &str) -> bool {
        let subscription = (caller.clone(), uri.to_owned());
        let is_new = self.subscriptions.get(&subscription).is_none_or(|at| at.elapsed() >= SAME_SUBSCRIPTION);
        if is_new {
            self.subscriptions.insert(subscription, Instant::now());
        }
        is_new
    }

    #[cfg_attr(not(feature = "http"), expect(dead_code, reason = "only HTTP requests sign in"))]
    pub fn count_refusal(&self, record: AuditRecord) {
        self.refusals.lock().count(record, Instant::now());
    }

    #[cfg_attr(not(feature = "http"), expect(dead_code, reason = "only HTTP requests sign in"))]
    pub fn note_key_use(&self, caller: &Caller) {
        if let Some(key) = caller.stored_key().filter(|key| key.begins_use()) {
            self.key_uses.lock().unwritten.push(key.clone());
            self.arrived.notify_one();
        }
    }

    /// Queues the records that time has made due: of slow calls, and of refused sign-ins.
    pub fn sweep(&self, now: Instant) {
        let mut running = self.running.lock();
        if running.is_empty() {
            // Otherwise each sweep would pass over as many places as were ever taken.
            running.clear();
        }
        // Under the lock, so that the record of a call's end is queued later.
        for (_, call) in running.iter_mut().filter(|(_, call)| call.needs_running_record(now)) {
            self.push(call.running_record());
        }
        drop(running);
        self.refusals.lock().take_due(now).into_iter().for_each(|record| self.push(record));
        self.key_uses.lock().expire(now);
    }

    /// Writes all that has been queued so far. What cannot be written is kept for the next time.
    pub async fn flush(&self) -> mullion_store::Result<()> {
        let mut batch = self.batch.lock().await;
        self.store.append_audit_again(&batch).await?;
        *batch = self.take_queued();
        if !batch.is_empty() {
            self.store.append_audit_batch(&batch).await?;
            *batch = AuditBatch::default();
        }
        let used = self.key_uses.lock().take(Instant::now());
        if !used.is_empty() {
            self.store.note_key_uses(used.iter().map(|id| &**id).collect(), Timestamp::now()).await?;
        }
        Ok(())
    }

    fn take_queued(&self) -> AuditBatch {
        let Queue { mut records, lost } = std::mem::take(&mut *self.queue.lock());
        if lost > 0 {
            let actor = Actor::new("mullion", "audit");
            let mut record = AuditRecord::new(AuditKind::Change, actor, "audit.lose", Verdict::Failed);
            record.reason = "records were lost, since too many were waiting for the store".to_owned();
            record.count = Some(lost);
            records.push(&record);
        }
        records
    }

    /// The last flush of a process.
    pub async fn finish(&self) {
        self.refusals.lock().take_all().into_iter().for_each(|record| self.push(record));
        if let Err(error) = self.flush().await {
            let lost = self.batch.lock().await.len() + self.queue.lock().records.len();
            crate::log::error!(%error, lost, "could not write the last records to the audit log");
        }
    }

    /// Writes batches in the background until `stopping`. A batch that is being written is finished first.
    // Otherwise its code would be compiled with the host's, which may not be optimised for speed.
    #[inline(never)]
    pub fn start(self: Arc<Self>, tasks: &TaskTracker, stopping: CancellationToken) {
        background::spawn_tracked(tasks, self.run(stopping));
    }

    async fn run(self: Arc<Self>, stopping: CancellationToken) {
        let mut has_failed = false;
        let next_batch = async |has_failed| {
            if has_failed {
                return tokio::time::sleep(RETRY_EVERY).await;
            }
            self.arrived.notified().await;
            tokio::time::sleep(BATCH_WINDOW).await;
        };
        while stopping.run_until_cancelled(next_batch(has_failed)).await.is_some() {
            let flushed = self.flush().await;
            match &flushed {
                Err(error) if !has_failed => {
                    crate::log::error!(%error, "cannot write to the audit log; its records wait")
                }
                Ok(()) if has_failed => tracing::info!("the audit log is being written again"),
                _ => {}
            }
            has_failed = flushed.is_err();
        }
    }
}
