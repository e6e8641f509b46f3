//! Moves the audit log of format 1, where a row held a JSON array of records, into a row for each record.

use std::time::Duration;

use jiff::Timestamp;
use mullion_access::Tenant;
use serde::Deserialize;

use crate::db::{Arg, Session};
use crate::{Actor, AuditKind, AuditRecord, Error, Result, Verdict, audit};

/// A record's id was its block's id times this, plus its position in the block.
const RECORDS_PER_BLOCK: i64 = 256;

/// The fields are in the order of the JSON array that held them.
#[derive(Deserialize)]
struct BlockRecord {
    time_us: i64,
    kind: AuditKind,
    who: String,
    via: String,
    os_user: Option<String>,
    tenant: Option<Tenant>,
    action: String,
    verdict: Verdict,
    reason: String,
    duration_us: u64,
    arguments: Option<String>,
}

impl BlockRecord {
    fn with_id(self, id: i64) -> Result<AuditRecord> {
        let actor = Actor { os_user: self.os_user, ..Actor::new(self.who, self.via) };
        Ok(AuditRecord {
            id,
            time: Timestamp::from_microsecond(self.time_us).map_err(Error::corrupt)?,
            tenant: self.tenant,
            reason: self.reason,
            duration: Duration::from_micros(self.duration_us),
            arguments: self.arguments,
            ..AuditRecord::new(self.kind, actor, self.action, self.verdict)
        })
    }
}

/// Holds one block in memory at a time. Each record keeps its id.
pub(super) async fn move_to_rows(transaction: &mut Session<'_>) -> Result<()> {
    let next = "SELECT id, records FROM mullion_audit_blocks WHERE id > $1 ORDER BY id LIMIT 1";
    let mut block_id = 0;
    while let Some(block) = transaction.optional(next, &[Arg::Int(block_id)]).await? {
        block_id = block.int(0)?;
        // A pruned record left a null in its place.
        let slots: Vec<Option<BlockRecord>> = serde_json::from_str(block.text(1)?).map_err(Error::corrupt)?;
        let ids = (0..).map(|position| block_id.saturating_mul(RECORDS_PER_BLOCK).saturating_add(position));
        let records = slots.into_iter().zip(ids).filter_map(|(slot, id)| Some(slot?.with_id(id)));
        let records = records.collect::<Result<Vec<_>>>()?;
        let ids: Vec<_> = records.iter().map(|record| record.id).collect();
        audit::insert_with_ids(transaction, &records.as_slice().into(), ids.into_iter()).await?;
    }
    transaction.run("DROP TABLE mullion_audit_blocks", &[]).await.map(drop)
}
