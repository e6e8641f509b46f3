//! Reading records: the latest, or all in the order of writing.

use std::ops::{ControlFlow, RangeInclusive};

use sqlx::AssertSqlSafe;

use super::append::last_id;
use super::filter::{AuditFilter, Conditions, Query, SHORT_PERIOD_RECORDS};
use super::record::AuditRecord;
use super::rows;
use crate::{Result, Store};

/// Records from before arguments were bounded can be of any size.
const MAX_PAGE_ARGUMENT_BYTES: usize = 4 << 20;
/// An index with this many matching entries does not narrow much.
const MANY_ENTRIES: i64 = 50_000;

/// Records in the order of writing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AuditPage {
    /// Oldest first.
    pub records: Vec<AuditRecord>,
    /// Where to go on from. It is past the records that did not match, too.
    pub cursor: i64,
    /// Whether more records match already.
    pub has_more: bool,
}

/// Where in the log the latest records that match are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AuditSpan {
    /// The cursor that they follow.
    pub after: i64,
    /// The id of the last.
    pub last: i64,
    /// Whether earlier records match too.
    pub is_cut_short: bool,
}

impl Store {
    /// The last `limit` records that match, newest first.
    pub async fn audit(&self, filter: &AuditFilter, limit: u32) -> Result<Vec<AuditRecord>> {
        let mut records = Vec::new();
        let reading = self.each_record(filter, 0..=i64::MAX, "DESC", limit.into(), |record| {
            records.push(record);
            ControlFlow::Continue(())
        });
        reading.await?;
        Ok(records)
    }

    /// Up to `limit` records that match and were written after the one with the id `cursor`. The start is 0.
    ///
    /// Going on from each page's cursor gives every record once, whichever replica wrote it.
    pub async fn audit_after(&self, filter: &AuditFilter, cursor: i64, limit: u32) -> Result<AuditPage> {
        let end = last_id(&mut self.db().reader()).await?;
        let (mut page, mut bytes) = (AuditPage { cursor, ..AuditPage::default() }, 0);
        if end <= cursor {
            return Ok(page);
        }
        let reading = self.each_record(filter, cursor + 1..=end, "ASC", u64::from(limit) + 1, |record| {
            page.has_more = page.records.len() >= limit as usize || bytes >= MAX_PAGE_ARGUMENT_BYTES;
            if page.has_more {
                return ControlFlow::Break(());
            }
            bytes += record.arguments.as_ref().map_or(0, String::len);
            page.cursor = record.id;
            page.records.push(record);
            ControlFlow::Continue(())
        });
        reading.await?;
        Ok(if page.has_more { page } else { AuditPage { cursor: end, ..page } })
    }

    /// Finds the last `limit` records that match without reading them, for [`audit_after`](Self::audit_after).
    pub async fn audit_span(&self, filter: &AuditFilter, limit: u32) -> Result<AuditSpan> {
        let Query { sql, args } = self.ids_query(filter, 0..=i64::MAX, "DESC", u64::from(limit) + 1).await?;
        let sql =
            format!("SELECT count(*), coalesce(min(id), 1), coalesce(max(id), 0) FROM ({sql}) AS latest");
        let found = self.db().reader().one(AssertSqlSafe(sql), &args).await?;
        let is_cut_short = found.int(0)? > i64::from(limit);
        Ok(AuditSpan { after: found.int(1)? - i64::from(!is_cut_short), last: found.int(2)?, is_cut_short })
    }

    async fn each_record(
        &self,
        filter: &AuditFilter,
        ids: RangeInclusive<i64>,
        order: &'static str,
        limit: u64,
        mut visit: impl FnMut(AuditRecord) -> ControlFlow<()> + Send,
    ) -> Result<()> {
        let Query { sql, args } = self.ids_query(filter, ids, order, limit).await?;
        let columns = rows::selection(self.db().dialect, filter.argument_characters);
        let sql = format!("SELECT {columns} FROM mullion_audit WHERE id IN ({sql}) ORDER BY id {order}");
        self.db().reader().each(AssertSqlSafe(sql), &args, |row| Ok(visit(rows::decode(&row)?))).await
    }

    /// Selects the ids of the first `limit` records, in `order`, that match and are among `ids`.
    pub(super) async fn ids_query<'a>(
        &self,
        filter: &'a AuditFilter,
        ids: RangeInclusive<i64>,
        order: &'static str,
        limit: u64,
    ) -> Result<Query<'a>> {
        let (period, index) = (self.ids_in_period(filter).await?, self.best_index(filter).await?);
        let mut last = *ids.end().min(period.end());
        if order == "DESC" && last == i64::MAX && filter.before_id.is_none() {
            last = self.last_id_of_past_period(filter).await?.unwrap_or(last);
        }
        let ids = *ids.start().max(period.start())..=last;
        let Conditions { sql, args } = filter.conditions(self.db().dialect, ids);
        let sql =
            format!("SELECT id FROM mullion_audit {index} WHERE true{sql} ORDER BY id {order} LIMIT {limit}");
        Ok(Query { sql, args })
    }

    /// A range that holds the ids of the filter's period. It is narrow if the period has few records.
    pub(super) async fn ids_in_period(&self, filter: &AuditFilter) -> Result<RangeInclusive<i64>> {
        if let Some(Query { sql, args }) = filter.period_query(self.db().dialect) {
            let period = self.db().reader().one(AssertSqlSafe(sql), &args).await?;
            if period.int(0)? < SHORT_PERIOD_RECORDS {
                return Ok(period.int(1)?..=period.int(2)?);
            }
        }
        Ok(0..=i64::MAX)
    }

    /// The period's greatest id, if many records follow it. The index on time gives that far sooner than passing over them.
    async fn last_id_of_past_period(&self, filter: &AuditFilter) -> Result<Option<i64>> {
        let Some(until) = filter.until else { return Ok(None) };
        let dialect = self.db().dialect;
        let later = AuditFilter { since: Some(until), ..AuditFilter::default() };
        if *self.ids_in_period(&later).await?.end() != i64::MAX {
            return Ok(None);
        }
        let Conditions { sql, args } = filter.period(dialect);
        // The sum keeps the planner from walking back through the ids.
        let sql = format!("SELECT coalesce(max(id + 0), 0) FROM mullion_audit WHERE true{sql}");
        self.db().reader().one(AssertSqlSafe(sql), &args).await?.int(0).map(Some)
    }

    /// Names the index in which the fewest entries match, for a planner that has no statistics.
    pub(super) async fn best_index(&self, filter: &AuditFilter) -> Result<String> {
        let dialect = self.db().dialect;
        if !dialect.needs_index_hints {
            return Ok(String::new());
        }
        let (parts, mut best) = (filter.indexed_parts(), ("NOT INDEXED".to_owned(), i64::MAX));
        for (column, part) in &parts {
            let index = format!("INDEXED BY mullion_audit_by_{column}");
            if parts.len() == 1 && !part.has_prefix() {
                return Ok(index);
            }
            let Conditions { sql, args } = part.conditions(dialect, 0..=i64::MAX);
            let sql = format!(
                "SELECT count(*) FROM (SELECT 1 FROM mullion_audit {index} WHERE true{sql} LIMIT {MANY_ENTRIES})"
            );
            let entries = self.db().reader().one(AssertSqlSafe(sql), &args).await?.int(0)?;
            // A prefix's entries are not in the order of their ids, so all of them would be sorted.
            if entries < best.1 && !(part.has_prefix() && entries == MANY_ENTRIES) {
                best = (index, entries);
            }
        }
        Ok(best.0)
    }
}
