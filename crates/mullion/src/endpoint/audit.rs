//! Writes calls to the audit log, in batches, off the request path.

use std::sync::Weak;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use mullion_store::{Actor, AuditKind, AuditRecord, Store, Verdict};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::core::Core;
use super::trace::{Target, Traced};
use crate::caller::Proof;
use crate::{Caller, Ending};

/// The most calls that wait to be written. Beyond it a record is lost, and counted.
const MAX_WAITING: usize = 100_000;
/// The most bytes of arguments that wait with them.
const MAX_WAITING_BYTES: usize = 64 << 20;
/// How long calls gather before they are written together.
const GATHER: Duration = Duration::from_millis(100);
const PRUNE_EVERY: Duration = Duration::from_secs(60 * 60);

pub(crate) struct Recorder {
    store: Store,
    waiting: Mutex<Waiting>,
    arrived: std::sync::Arc<Notify>,
    /// Held while a batch is written, so that a flush also waits for the one before it.
    writing: tokio::sync::Mutex<()>,
    lost: AtomicU64,
}

#[derive(Default)]
struct Waiting {
    calls: Vec<Traced>,
    bytes: usize,
}

impl Recorder {
    pub fn new(store: Store) -> Self {
        let (waiting, arrived, writing, lost) = Default::default();
        Self { store, waiting, arrived, writing, lost }
    }

    pub(super) fn record(&self, call: Traced) {
        let mut waiting = self.waiting.lock();
        if waiting.calls.len() >= MAX_WAITING || waiting.bytes >= MAX_WAITING_BYTES {
            self.lost.fetch_add(1, Ordering::Relaxed);
            return;
        }
        waiting.bytes += call.arguments.as_ref().map_or(0, String::len);
        waiting.calls.push(call);
        if waiting.calls.len() == 1 {
            self.arrived.notify_one();
        }
    }

    pub fn lost(&self) -> u64 {
        self.lost.load(Ordering::Relaxed)
    }

    /// Writes all that has been recorded so far.
    pub async fn flush(&self) {
        let _writing = self.writing.lock().await;
        let calls = std::mem::take(&mut *self.waiting.lock()).calls;
        if calls.is_empty() {
            return;
        }
        let count = calls.len() as u64;
        let now = (Timestamp::now(), Instant::now());
        let describing =
            tokio::task::spawn_blocking(move || calls.into_iter().map(|call| describe(call, now)).collect());
        let records: Vec<_> = describing.await.unwrap_or_default();
        if let Err(error) = self.store.append_audit(&records).await {
            let lost = self.lost.fetch_add(count, Ordering::Relaxed) + count;
            tracing::error!(%error, lost, "could not write calls to the audit log");
        }
    }
}

/// Writes batches for as long as the endpoint runs. A batch that is being written is finished first.
pub(super) fn keep_writing(core: &std::sync::Arc<Core>) {
    let Some(arrived) = core.recorder.as_ref().map(|recorder| recorder.arrived.clone()) else { return };
    let (weak, stopping) = (std::sync::Arc::downgrade(core), core.stopping().clone());
    core.tasks.spawn(async move {
        let gathered = async || {
            arrived.notified().await;
            tokio::time::sleep(GATHER).await;
        };
        while stopping.run_until_cancelled(gathered()).await.is_some() {
            let Some(core) = weak.upgrade() else { return };
            if let Some(recorder) = &core.recorder {
                recorder.flush().await;
            }
        }
    });
}

pub(super) async fn keep_pruning(core: Weak<Core>, store: Store) {
    // Not at once: most processes are commands that end in a moment.
    let mut ticks =
        tokio::time::interval_at(tokio::time::Instant::now() + Duration::from_secs(2), PRUNE_EVERY);
    loop {
        ticks.tick().await;
        let Some(retention) = core.upgrade().map(|core| core.snapshot.load().host.audit.retention) else {
            return;
        };
        let Some(oldest) = retention.and_then(|retention| Timestamp::now().checked_sub(retention).ok())
        else {
            continue;
        };
        if let Err(error) = store.prune_audit(oldest).await {
            tracing::error!(%error, "could not prune the audit log");
        }
    }
}

pub(crate) fn actor(caller: &Caller) -> Actor {
    match caller.proof() {
        Proof::Key(_) => Actor::new(caller.user(), "key"),
        Proof::Token => Actor::new(caller.user(), "token"),
        Proof::Host { via, os_user: None } => Actor::new(caller.user(), &**via),
        Proof::Host { via, os_user: Some(account) } => Actor::new(caller.user(), &**via).os_user(&**account),
    }
}

fn describe(call: Traced, (now, instant): (Timestamp, Instant)) -> AuditRecord {
    let Traced { standing, target, arguments, ending, refusal, began, duration } = call;
    let (name, reason, offered) = match target {
        Target::Action(served, action) => {
            let verdict = standing.verdict(&served, action);
            (served.catalog.flat_name(action).to_owned(), verdict.to_string(), verdict.is_offered())
        }
        Target::Unknown(name) if ending == Ending::Invalid => {
            (name, "the call selects no action of the group".to_owned(), false)
        }
        Target::Unknown(name) => {
            let reason = standing.why_unknown(&name).join("; ");
            (name, reason, false)
        }
    };
    let (verdict, reason) = match ending {
        Ending::Refused if offered => (Verdict::Denied, "it cannot be called by that name".to_owned()),
        Ending::Refused => (Verdict::Denied, reason),
        Ending::OtherRegion => (Verdict::Denied, "the call is for another region".to_owned()),
        Ending::NotReadOnly => {
            (Verdict::Denied, "mullion_read was asked for an action that is not read-only".to_owned())
        }
        Ending::Throttled => (Verdict::Denied, "the call is past a quota".to_owned()),
        Ending::Invalid => (Verdict::Failed, format!("{reason}; the arguments are invalid")),
        Ending::Cancelled => (Verdict::Failed, format!("{reason}; the call was cancelled")),
        Ending::Failed => refusal.map_or_else(
            || (Verdict::Failed, format!("{reason}; the tool failed")),
            |why| (Verdict::Denied, why),
        ),
        Ending::AskedForInput => (Verdict::Allowed, format!("{reason}; the tool asked for input")),
        Ending::Done => (Verdict::Allowed, reason),
    };
    let caller = &standing.asker.caller;
    let mut record = AuditRecord::new(AuditKind::Call, actor(caller), name, verdict);
    record.time = now.checked_sub(instant.saturating_duration_since(began)).unwrap_or(now);
    record.tenant = Some(caller.tenant_id().clone());
    (record.reason, record.duration, record.arguments) = (reason, duration, arguments);
    record
}
