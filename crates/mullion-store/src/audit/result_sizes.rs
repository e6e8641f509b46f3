//! What each tool's results have cost.

use mullion_access::Slug;
use serde::Serialize;
use sqlx::AssertSqlSafe;

use super::filter::{AuditFilter, Conditions};
use super::rows;
use crate::{Result, Store};

/// So that the answer takes a bounded time, however long the log is.
const NEWEST_CALLS: u32 = 50_000;
/// The usual rule of thumb. The results themselves are not in the log, so their tokens cannot be counted.
const BYTES_PER_TOKEN: usize = 4;

/// The results of one tool's calls.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ResultSizes {
    /// The tool's app.
    pub app: Option<Slug>,
    /// Its flat name.
    pub tool: String,
    /// How many results there were.
    pub calls: usize,
    /// How many of them were cut.
    pub cut: usize,
    /// What callers were sent, in all.
    pub bytes: usize,
    /// The same in tokens, at four bytes each.
    pub tokens: usize,
    /// The tokens of the largest result, before any cut.
    pub largest_tokens: usize,
}

impl ResultSizes {
    /// The tokens of a usual call.
    pub fn mean_tokens(&self) -> usize {
        self.tokens.div_ceil(self.calls.max(1))
    }
}

impl Store {
    /// The sizes of the newest 50,000 tool results that match, by tool. The dearest comes first.
    pub async fn result_sizes(&self, filter: &AuditFilter) -> Result<Vec<ResultSizes>> {
        let dialect = self.db().dialect;
        let Conditions { sql: conditions, args } =
            filter.conditions(dialect, self.ids_in_period(filter).await?);
        let sql = format!(
            "SELECT app, action, count(*), count(uncut_bytes), CAST(sum(result_bytes) AS BIGINT),
                max(coalesce(uncut_bytes, result_bytes))
            FROM (SELECT app, action, result_bytes, uncut_bytes FROM mullion_audit {}
                WHERE method = 'tools/call' AND result_bytes IS NOT NULL{conditions}
                ORDER BY id DESC LIMIT {NEWEST_CALLS}) AS newest
            GROUP BY app, action ORDER BY 5 DESC, action",
            self.best_index(filter).await?
        );
        let rows = self.db().reader().all(AssertSqlSafe(sql), &args).await?;
        let sizes = rows.iter().map(|row| {
            let count = |column| row.int(column).map(|count| count.try_into().unwrap_or(usize::MAX));
            Ok(ResultSizes {
                app: row.maybe_text(0)?.map(rows::parse).transpose()?,
                tool: row.text(1)?.to_owned(),
                calls: count(2)?,
                cut: count(3)?,
                bytes: count(4)?,
                tokens: count(4)?.div_ceil(BYTES_PER_TOKEN),
                largest_tokens: count(5)?.div_ceil(BYTES_PER_TOKEN),
            })
        });
        sizes.collect()
    }
}
