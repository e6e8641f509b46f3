//! How far the log has been sent to each sink. Replicas take turns, so that each record is sent by one.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::values::StoredValue;
use crate::{Error, Result, Store};

#[derive(Default, Serialize, Deserialize)]
struct SinkState {
    cursor: i64,
    claimed_until: Option<Timestamp>,
}

/// One sink's place in the audit log, as it was read.
#[doc(hidden)]
pub struct AuditSink<'a> {
    value: StoredValue<'a>,
    stored: Option<Vec<u8>>,
    state: SinkState,
}

impl Store {
    /// The sink of this name. A new one is at the start of the log.
    #[doc(hidden)]
    pub async fn audit_sink<'a>(&'a self, name: &'a str) -> Result<AuditSink<'a>> {
        let value = StoredValue {
            db: self.db(),
            space: "audit_sink",
            tenant: "",
            app: "",
            collection: "",
            key: name,
        };
        let stored = value.get().await?;
        let state = stored.as_deref().map(serde_json::from_slice).transpose().map_err(Error::corrupt)?;
        Ok(AuditSink { value, stored, state: state.unwrap_or_default() })
    }
}

impl AuditSink<'_> {
    /// The id of the last record that it was sent.
    pub fn cursor(&self) -> i64 {
        self.state.cursor
    }

    /// Takes the right to send what follows the cursor, for `term`. False if another process has it, or had it since.
    pub async fn claim(&mut self, term: Duration) -> Result<bool> {
        let now = Timestamp::now();
        if self.state.claimed_until.is_some_and(|until| until > now) {
            return Ok(false);
        }
        self.replace(SinkState { cursor: self.state.cursor, claimed_until: now.checked_add(term).ok() }).await
    }

    /// Ends the claim, with all up to `cursor` sent.
    pub async fn release(mut self, cursor: i64) -> Result<()> {
        self.replace(SinkState { cursor, claimed_until: None }).await.map(drop)
    }

    async fn replace(&mut self, state: SinkState) -> Result<bool> {
        let new = serde_json::to_vec(&state).map_err(Error::other)?;
        let is_replaced = self.value.compare_and_swap(self.stored.as_deref(), Some(&new)).await?;
        if is_replaced {
            (self.stored, self.state) = (Some(new), state);
        }
        Ok(is_replaced)
    }
}
