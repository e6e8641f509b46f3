//! The log of changes and calls.

mod block;

use std::ops::ControlFlow;
use std::time::Duration;

use jiff::Timestamp;
use mullion_access::{Keys, Pattern, Tenant};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;
use sqlx::AssertSqlSafe;

use self::block::Block;
use crate::db::{Arg, Session};
use crate::{Result, Store};

const BLOCKS_PER_READ: i64 = 32;
const BLOCKS_PER_DELETE: i64 = 200;

/// Who did something, and by which road.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Actor {
    /// The user id.
    pub who: String,
    /// The road, such as `cli`, `http`, `stdio` or `console`.
    pub via: String,
    /// The system account behind a local command.
    pub os_user: Option<String>,
}

impl Actor {
    /// An actor with no system account.
    pub fn new(who: impl Into<String>, via: impl Into<String>) -> Self {
        Self { who: who.into(), via: via.into(), os_user: None }
    }

    /// Names the system account.
    #[must_use]
    pub fn os_user(self, account: impl Into<String>) -> Self {
        Self { os_user: Some(account.into()), ..self }
    }
}

/// What a record is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AuditKind {
    /// A change to the state.
    Change,
    /// A call.
    Call,
}

impl AuditKind {
    /// The lower-case name.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Change => "change",
            Self::Call => "call",
        }
    }
}

/// How an attempt ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// It was allowed.
    Allowed,
    /// It was refused.
    Denied,
    /// It was allowed, and ended in an error.
    Failed,
}

impl Verdict {
    /// The lower-case name.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Denied => "denied",
            Self::Failed => "failed",
        }
    }
}

/// One line of the audit log. Times are kept to the microsecond.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct AuditRecord {
    /// Its place in the log, which the store gives it. Ids rise, with gaps.
    pub id: i64,
    /// When it happened.
    pub time: Timestamp,
    /// What it is of.
    pub kind: AuditKind,
    /// Who did it.
    #[serde(flatten)]
    pub actor: Actor,
    /// The caller's tenant, or the one that a change concerns. None for a change to the cluster.
    pub tenant: Option<Tenant>,
    /// The action that was called, or the kind of change, such as `binding.add`.
    pub action: String,
    /// How it ended.
    pub verdict: Verdict,
    /// The decision's reason, or what was changed.
    pub reason: String,
    /// How long a call took.
    #[serde(rename = "duration_us", serialize_with = "as_micros")]
    pub duration: Duration,
    /// A call's arguments, if they were asked for.
    #[serde(serialize_with = "as_json")]
    pub arguments: Option<String>,
}

fn as_micros<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(duration.as_micros().try_into().unwrap_or(u64::MAX))
}

fn as_json<S: Serializer>(text: &Option<String>, serializer: S) -> Result<S::Ok, S::Error> {
    match text.as_deref().map(serde_json::from_str::<&RawValue>) {
        Some(Ok(json)) => json.serialize(serializer),
        _ => text.serialize(serializer),
    }
}

impl AuditRecord {
    /// A record of this moment.
    pub fn new(kind: AuditKind, actor: Actor, action: impl Into<String>, verdict: Verdict) -> Self {
        Self {
            id: 0,
            time: Timestamp::now(),
            kind,
            actor,
            tenant: None,
            action: action.into(),
            verdict,
            reason: String::new(),
            duration: Duration::ZERO,
            arguments: None,
        }
    }
}

/// Which records are wanted. The default is all of them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AuditFilter {
    /// From this time on.
    pub since: Option<Timestamp>,
    /// Before this time.
    pub until: Option<Timestamp>,
    /// Of this kind.
    pub kind: Option<AuditKind>,
    /// By this user.
    pub who: Option<String>,
    /// In this tenant.
    pub tenant: Option<Tenant>,
    /// Whose action matches this.
    pub action: Option<Pattern>,
    /// That ended so.
    pub verdict: Option<Verdict>,
    /// With a lower id than this. For the next page, give the id of the last record.
    pub before_id: Option<i64>,
}

impl AuditFilter {
    fn admits(&self, record: &AuditRecord) -> bool {
        self.since.is_none_or(|since| record.time.as_microsecond() >= since.as_microsecond())
            && self.until.is_none_or(|until| record.time.as_microsecond() < until.as_microsecond())
            && self.kind.is_none_or(|kind| record.kind == kind)
            && self.who.as_ref().is_none_or(|who| record.actor.who == *who)
            && (self.tenant.is_none() || record.tenant == self.tenant)
            && self.action.as_ref().is_none_or(|action| action.matches(&record.action))
            && self.verdict.is_none_or(|verdict| record.verdict == verdict)
            && self.before_id.is_none_or(|id| record.id < id)
    }

    /// Texts without which a block has no record that is admitted, so that the database can pass over it.
    fn marks(&self) -> Vec<String> {
        let action = self.action.clone().map(Keys::from);
        let texts = [
            self.kind.map(AuditKind::as_str),
            self.who.as_deref(),
            self.tenant.as_ref().map(Tenant::as_str),
            action.as_ref().map(Keys::representative),
            self.verdict.map(Verdict::as_str),
        ];
        texts.into_iter().flatten().map(block::mark).collect()
    }
}

impl Store {
    /// Appends `records` in one transaction.
    #[doc(hidden)]
    pub async fn append_audit(&self, records: &[AuditRecord]) -> Result<()> {
        let mut transaction = self.db().begin_write().await?;
        insert(&mut transaction, records).await?;
        transaction.commit().await
    }

    /// The last `limit` records that match, newest first.
    pub async fn audit(&self, filter: &AuditFilter, limit: u32) -> Result<Vec<AuditRecord>> {
        let (marks, find) = (filter.marks(), self.db().dialect.find);
        let tests: String =
            (4..).take(marks.len()).map(|at| format!("AND {find}(records, ${at}) > 0 ")).collect();
        let sql = format!(
            "SELECT id, records FROM mullion_audit WHERE id <= $1 AND newest >= $2 AND oldest < $3 {tests}
             ORDER BY id DESC LIMIT {BLOCKS_PER_READ}"
        );
        let since = Arg::Int(filter.since.map_or(i64::MIN, Timestamp::as_microsecond));
        let until = Arg::Int(filter.until.map_or(i64::MAX, Timestamp::as_microsecond));

        let (mut found, limit) = (Vec::new(), limit as usize);
        let mut next = Some(filter.before_id.unwrap_or(i64::MAX) / i64::from(block::CAPACITY));
        while let Some(from) = next.take().filter(|_| found.len() < limit) {
            let mut args = vec![Arg::Int(from), since, until];
            args.extend(marks.iter().map(|mark| Arg::Text(mark)));
            let mut session = self.db().reader();
            let reading = session.each(AssertSqlSafe(&*sql), &args, |row| {
                let id = row.int(0)?;
                next = id.checked_sub(1);
                for record in Block::parse(row.text(1)?)?.records(id) {
                    found.extend(Some(record?).filter(|record| filter.admits(record)));
                }
                Ok(if found.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
            });
            reading.await?;
        }
        found.truncate(limit);
        Ok(found)
    }

    /// Deletes the records from before `time`, and counts them. It works in steps, so that writes go on.
    #[doc(hidden)]
    pub async fn prune_audit(&self, time: Timestamp) -> Result<u64> {
        let (time, mut session, mut total) = (time.as_microsecond(), self.db().writer(), 0);
        let whole = "DELETE FROM mullion_audit
            WHERE id IN (SELECT id FROM mullion_audit WHERE oldest < $1 AND newest < $1 LIMIT $2) RETURNING size";
        loop {
            let deleted = session.all(whole, &[Arg::Int(time), Arg::Int(BLOCKS_PER_DELETE)]).await?;
            if deleted.is_empty() {
                break;
            }
            total += deleted.iter().map(|row| row.int(0)).sum::<Result<i64>>()?.unsigned_abs();
        }
        let straddling = "SELECT id, size, records FROM mullion_audit WHERE oldest < $1 AND newest >= $1";
        // Unless another replica has pruned the block meanwhile.
        let rewrite = "UPDATE mullion_audit SET oldest = $1, newest = $2, size = $3, records = $4 WHERE id = $5 AND size = $6";
        for row in session.all(straddling, &[Arg::Int(time)]).await? {
            let mut block = Block::parse(row.text(2)?)?;
            let pruned = block.prune(time);
            total += pruned
                * block.write(&mut session, rewrite, &[Arg::Int(row.int(0)?), Arg::Int(row.int(1)?)]).await?;
        }
        Ok(total)
    }
}

pub(crate) async fn insert(session: &mut Session<'_>, records: &[AuditRecord]) -> Result<()> {
    let sql = "INSERT INTO mullion_audit (oldest, newest, size, records) VALUES ($1, $2, $3, $4)";
    for records in records.chunks(block::CAPACITY.into()) {
        Block::of(records).write(session, sql, &[]).await?;
    }
    Ok(())
}
