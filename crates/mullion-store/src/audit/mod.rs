//! The log of changes and calls.

mod append;
mod filter;
mod histogram;
mod key_uses;
mod read;
mod record;
mod result_sizes;
mod rows;
mod sinks;

use jiff::Timestamp;
use sqlx::AssertSqlSafe;

pub(crate) use self::append::insert;
pub use self::filter::AuditFilter;
pub use self::histogram::AuditBin;
pub use self::read::{AuditPage, AuditSpan};
pub use self::record::{Actor, AuditKind, AuditRecord, Verdict};
pub use self::result_sizes::ResultSizes;
pub use self::rows::AuditBatch;
pub(crate) use self::rows::insert as insert_with_ids;
pub use self::sinks::AuditSink;
use crate::db::Arg;
use crate::{Result, Store};

const RECORDS_PER_DELETE: u64 = 5000;

impl Store {
    /// Deletes the records from before `time`, and counts them. It works in steps, so that writes go on.
    #[doc(hidden)]
    pub async fn prune_audit(&self, time: Timestamp) -> Result<u64> {
        let sql = format!(
            "DELETE FROM mullion_audit WHERE id IN
            (SELECT id FROM mullion_audit WHERE time < $1{} ORDER BY time LIMIT {RECORDS_PER_DELETE})",
            self.db().dialect.cast_to_time
        );
        let mut total = 0;
        loop {
            match self.db().writer().run(AssertSqlSafe(&*sql), &[Arg::Time(time)]).await? {
                0 => return Ok(total),
                deleted => total += deleted,
            }
        }
    }
}
