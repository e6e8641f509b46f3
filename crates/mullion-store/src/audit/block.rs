//! Records as they are stored: those of one write together, as JSON in one row.
//!
//! A row and an index entry for each record would cost a large part of what serving the call does.

use std::borrow::Cow;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Actor, AuditKind, AuditRecord, Verdict};
use crate::db::{Arg, Session};
use crate::{Error, Result};

/// The most records in a block. A record's id is its block's times this, plus its position.
pub(super) const CAPACITY: u16 = 256;

/// Time, kind, who, via, system account, tenant, action, verdict, reason, duration and arguments.
#[derive(Serialize, Deserialize)]
struct Line<'a>(
    i64,
    AuditKind,
    #[serde(borrow)] Cow<'a, str>,
    #[serde(borrow)] Cow<'a, str>,
    Option<Cow<'a, str>>,
    Option<Cow<'a, str>>,
    #[serde(borrow)] Cow<'a, str>,
    Verdict,
    #[serde(borrow)] Cow<'a, str>,
    u64,
    Option<Cow<'a, str>>,
);

impl<'a> Line<'a> {
    fn of(record: &'a AuditRecord) -> Self {
        Self(
            record.time.as_microsecond(),
            record.kind,
            Cow::from(&record.actor.who),
            Cow::from(&record.actor.via),
            record.actor.os_user.as_ref().map(Cow::from),
            record.tenant.as_ref().map(|tenant| tenant.as_str().into()),
            Cow::from(&record.action),
            record.verdict,
            Cow::from(&record.reason),
            record.duration.as_micros().try_into().unwrap_or(u64::MAX),
            record.arguments.as_ref().map(Cow::from),
        )
    }

    fn into_record(self, id: i64) -> Result<AuditRecord> {
        let Self(time, kind, who, via, os_user, tenant, action, verdict, reason, duration, arguments) = self;
        Ok(AuditRecord {
            id,
            time: Timestamp::from_microsecond(time).map_err(Error::corrupt)?,
            kind,
            actor: Actor { who: who.into(), via: via.into(), os_user: os_user.map(Cow::into_owned) },
            tenant: tenant.map(|tenant| tenant.parse()).transpose().map_err(Error::corrupt)?,
            action: action.into(),
            verdict,
            reason: reason.into(),
            duration: Duration::from_micros(duration),
            arguments: arguments.map(Cow::into_owned),
        })
    }
}

/// A record that was pruned leaves a gap, so that the others keep their ids.
pub(super) struct Block<'a>(Vec<Option<Line<'a>>>);

impl<'a> Block<'a> {
    pub fn of(records: &'a [AuditRecord]) -> Self {
        Self(records.iter().map(|record| Some(Line::of(record))).collect())
    }

    pub fn parse(json: &'a str) -> Result<Self> {
        serde_json::from_str(json).map(Self).map_err(Error::corrupt)
    }

    /// The records of the block with this id, last first.
    pub fn records(self, id: i64) -> impl Iterator<Item = Result<AuditRecord>> {
        let first = id.saturating_mul(CAPACITY.into());
        let lines = self.0.into_iter().zip(0..CAPACITY).rev();
        lines.filter_map(move |(line, position)| {
            Some(line?.into_record(first.saturating_add(position.into())))
        })
    }

    /// Takes out the records from before `time`, and counts them.
    pub fn prune(&mut self, time: i64) -> u64 {
        self.0.iter_mut().filter_map(|line| line.take_if(|Line(own, ..)| *own < time)).count() as u64
    }

    /// Runs `sql` with the oldest time, the newest, the count and the JSON, and then `more`.
    pub async fn write(&self, session: &mut Session<'_>, sql: &'static str, more: &[Arg<'_>]) -> Result<u64> {
        let json = serde_json::to_string(&self.0).map_err(Error::corrupt)?;
        let times = || self.0.iter().flatten().map(|Line(time, ..)| *time);
        let numbers = [times().min(), times().max(), times().count().try_into().ok()];
        let [oldest, newest, count] = numbers.map(|number| Arg::Int(number.unwrap_or_default()));
        session.run(sql, &[&[oldest, newest, count, Arg::Text(&json)], more].concat()).await
    }
}

/// What the JSON of a block holds if one of its texts starts with `start`.
pub(super) fn mark(start: &str) -> String {
    let mut quoted = serde_json::Value::from(start).to_string();
    quoted.pop();
    quoted
}
