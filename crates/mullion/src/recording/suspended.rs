//! Calls that wait for their next round, and the single use of what resumes them.

use std::collections::HashMap;
use std::time::SystemTime;

use mullion_wire::Hold;
use parking_lot::Mutex;

use super::call_record::CallRecord;
use crate::backend::{Backend, StoreError};

/// Beyond these a call is recorded at once as unanswered. It can still be resumed.
const MAX_CALLS: usize = 20_000;
const MAX_ARGUMENT_BYTES: usize = 64 << 20;

pub(crate) struct SuspendedCalls {
    backend: Backend,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    /// Each call's record, and when it can no longer be resumed.
    waiting: HashMap<String, (CallRecord, SystemTime)>,
    argument_bytes: usize,
    /// The work that waits in providers, to be abandoned if its next round is refused.
    holds: HashMap<String, (Hold, SystemTime)>,
    /// The ids that have been used, where there is no store to say so.
    spent: HashMap<String, SystemTime>,
}

impl SuspendedCalls {
    pub fn new(backend: Backend) -> Self {
        Self { backend, table: Mutex::default() }
    }

    /// Keeps a call's record for its next round. It comes back if there is no room.
    pub fn keep(&self, id: &str, record: CallRecord, expires: SystemTime) -> Option<CallRecord> {
        let mut table = self.table.lock();
        if table.waiting.len() >= MAX_CALLS || table.argument_bytes >= MAX_ARGUMENT_BYTES {
            return Some(record);
        }
        table.argument_bytes += argument_bytes(&record);
        table.waiting.insert(id.to_owned(), (record, expires));
        None
    }

    pub fn keep_hold(&self, id: &str, hold: Hold, expires: SystemTime) {
        self.table.lock().holds.insert(id.to_owned(), (hold, expires));
    }

    pub fn take_hold(&self, id: &str) -> Option<Hold> {
        Some(self.table.lock().holds.remove(id)?.0)
    }

    /// Whether this is the first use of `id`, on any replica.
    pub async fn spend(&self, id: &str, expires: SystemTime) -> Result<bool, StoreError> {
        match self.backend.spend(id, expires).await {
            Some(is_first) => is_first,
            None => Ok(self.table.lock().spent.insert(id.to_owned(), expires).is_none()),
        }
    }

    /// The record of the call, if its last round was on this replica.
    pub fn take(&self, id: &str) -> Option<CallRecord> {
        let mut table = self.table.lock();
        let (record, _) = table.waiting.remove(id)?;
        table.argument_bytes -= argument_bytes(&record);
        Some(record)
    }

    /// Has the audit log say that each call that has waited for long is running, unless another replica has resumed it.
    #[cfg(feature = "store")]
    pub async fn record_slow(&self, audit: &super::AuditWriter, now: std::time::Instant) {
        let slow: Vec<_> = {
            let table = self.table.lock();
            let slow = table.waiting.iter().filter(|(_, (record, _))| record.needs_running_record(now));
            slow.map(|(id, _)| id.clone()).collect()
        };
        for id in slow {
            if self.backend.is_spent(&id).await.unwrap_or(false) {
                // So that the store is not asked again.
                self.table
                    .lock()
                    .waiting
                    .entry(id)
                    .and_modify(|(record, _)| record.has_running_record = true);
            } else if let Some((record, _)) = self.table.lock().waiting.get_mut(&id) {
                audit.push(record.running_record());
            }
        }
    }

    /// Removes the calls that expire by `time`, or all, and gives those that no other replica has resumed.
    pub async fn abandoned_by(&self, time: Option<SystemTime>) -> Vec<CallRecord> {
        let expired: Vec<_> = {
            let mut table = self.table.lock();
            table.spent.retain(|_, expires| *expires > SystemTime::now());
            // The provider has a time limit of its own.
            let outdated = table.holds.extract_if(|_, (_, expires)| *expires <= SystemTime::now());
            outdated.for_each(|(_, (hold, _))| hold.release());
            table
                .waiting
                .iter()
                .filter(|(_, (_, expires))| time.is_none_or(|time| *expires <= time))
                .map(|(id, _)| id.clone())
                .collect()
        };
        let mut abandoned = Vec::new();
        for id in expired {
            let is_resumed = self.backend.is_spent(&id).await.unwrap_or(false);
            abandoned.extend(self.take(&id).filter(|_| !is_resumed));
        }
        abandoned
    }
}

fn argument_bytes(record: &CallRecord) -> usize {
    record.arguments.as_ref().map_or(0, |arguments| arguments.get().len())
}
