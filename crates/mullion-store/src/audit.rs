//! The log of changes and calls.

use std::time::Duration;

use jiff::Timestamp;
use mullion_access::{Keys, Pattern, Tenant};
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;

use crate::db::{Arg, Db, Row, Session};
use crate::{Error, Result, Store};

const COLUMNS: &str = "time, kind, who, via, os_user, tenant, action, verdict, reason, duration, arguments";
const COLUMN_COUNT: usize = 11;
const ROWS_PER_INSERT: usize = 256;
const ROWS_PER_DELETE: i64 = 5000;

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

/// One line of the audit log. Times are kept to the microsecond, and a NUL in a text as U+FFFD.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct AuditRecord {
    /// Its place in the log, which the store gives it.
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
    pub duration: Duration,
    /// A call's arguments, if they were asked for.
    pub arguments: Option<String>,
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

    fn decode(row: &Row) -> Result<Self> {
        let owned = |column| Ok::<_, Error>(row.maybe_text(column)?.map(String::from));
        Ok(Self {
            time: Timestamp::from_microsecond(row.int(0)?).map_err(Error::corrupt)?,
            kind: variant(row.text(1)?)?,
            actor: Actor { who: row.text(2)?.into(), via: row.text(3)?.into(), os_user: owned(4)? },
            tenant: row.maybe_text(5)?.map(str::parse).transpose().map_err(Error::corrupt)?,
            action: row.text(6)?.into(),
            verdict: variant(row.text(7)?)?,
            reason: row.text(8)?.into(),
            duration: Duration::from_micros(row.int(9)?.unsigned_abs()),
            arguments: owned(10)?,
            id: row.int(11)?,
        })
    }

    fn args(&self) -> [Arg<'_>; COLUMN_COUNT] {
        [
            Arg::Int(self.time.as_microsecond()),
            Arg::Text(self.kind.as_str()),
            Arg::Text(&self.actor.who),
            Arg::Text(&self.actor.via),
            Arg::MaybeText(self.actor.os_user.as_deref()),
            Arg::MaybeText(self.tenant.as_ref().map(Tenant::as_str)),
            Arg::Text(&self.action),
            Arg::Text(self.verdict.as_str()),
            Arg::Text(&self.reason),
            Arg::Int(self.duration.as_micros().try_into().unwrap_or(i64::MAX)),
            Arg::MaybeText(self.arguments.as_deref()),
        ]
    }
}

fn variant<'a, T: Deserialize<'a>>(name: &'a str) -> Result<T> {
    T::deserialize(name.into_deserializer()).map_err(|error: serde::de::value::Error| Error::corrupt(error))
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

impl Store {
    /// Appends `records` in one transaction, hundreds to a statement.
    pub async fn append_audit(&self, records: &[AuditRecord]) -> Result<()> {
        let mut transaction = self.db().begin_write().await?;
        insert(self.db(), &mut transaction, records).await?;
        transaction.commit().await
    }

    /// The last `limit` records that match, newest first.
    pub async fn audit(&self, filter: &AuditFilter, limit: u32) -> Result<Vec<AuditRecord>> {
        let micros = |time: Timestamp| Arg::Int(time.as_microsecond());
        let action = filter.action.clone().map(Keys::from);
        let action_test = match action {
            Some(Keys::Key(_)) => "action = ?",
            _ => "substr(action, 1, length(?)) = ?",
        };
        let tests = [
            ("time >= ?", filter.since.map(micros)),
            ("time < ?", filter.until.map(micros)),
            ("kind = ?", filter.kind.map(|kind| Arg::Text(kind.as_str()))),
            ("who = ?", filter.who.as_deref().map(Arg::Text)),
            ("tenant = ?", filter.tenant.as_ref().map(|tenant| Arg::Text(tenant.as_str()))),
            (action_test, action.as_ref().map(|keys| Arg::Text(keys.representative()))),
            ("verdict = ?", filter.verdict.map(|verdict| Arg::Text(verdict.as_str()))),
            ("id < ?", filter.before_id.map(Arg::Int)),
        ];
        let (mut condition, mut args) = (String::from("TRUE"), vec![Arg::Int(limit.into())]);
        for (test, arg) in tests.into_iter().filter_map(|(test, arg)| Some((test, arg?))) {
            args.push(arg);
            condition = format!("{condition} AND {}", test.replace('?', &format!("${}", args.len())));
        }
        let sql =
            format!("SELECT {COLUMNS}, id FROM mullion_audit WHERE {condition} ORDER BY id DESC LIMIT $1");
        self.db().reader().all(AssertSqlSafe(sql), &args).await?.iter().map(AuditRecord::decode).collect()
    }

    /// Deletes the records from before `time`, and counts them. It works in steps, so that writes go on.
    pub async fn prune_audit(&self, time: Timestamp) -> Result<u64> {
        let sql =
            "DELETE FROM mullion_audit WHERE id IN (SELECT id FROM mullion_audit WHERE time < $1 LIMIT $2)";
        let args = [Arg::Int(time.as_microsecond()), Arg::Int(ROWS_PER_DELETE)];
        let mut total = 0;
        loop {
            match self.db().writer().run(sql, &args).await? {
                0 => return Ok(total),
                deleted => total += deleted,
            }
        }
    }
}

pub(crate) async fn insert(db: &Db, session: &mut Session<'_>, mut records: &[AuditRecord]) -> Result<()> {
    // Powers of two alone, so that a few prepared statements serve every batch.
    while let Some(log) = records.len().min(ROWS_PER_INSERT).checked_ilog2() {
        let (batch, rest) = records.split_at(1 << log);
        let args: Vec<_> = batch.iter().flat_map(AuditRecord::args).collect();
        let parameters: Vec<_> = (1..=args.len()).map(db.dialect.bulk_parameter).collect();
        let rows: Vec<_> = parameters.chunks(COLUMN_COUNT).map(|row| row.join(",")).collect();
        let sql = format!("INSERT INTO mullion_audit ({COLUMNS}) VALUES ({})", rows.join("),("));
        session.run(AssertSqlSafe(sql), &args).await?;
        records = rest;
    }
    Ok(())
}
