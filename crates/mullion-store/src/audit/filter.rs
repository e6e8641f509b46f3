//! Which records are wanted, and the query that finds them through an index.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use mullion_access::{Keys, Pattern, Slug, Tenant};

use super::rows::indexable;
use super::{AuditKind, Verdict};
use crate::db::{Arg, Dialect};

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
    /// That concern this app.
    pub app: Option<Slug>,
    /// Whose action matches this.
    pub action: Option<Pattern>,
    /// Whose action is one of these, unless there are none.
    pub action_among: Vec<String>,
    /// That ended so.
    pub verdict: Option<Verdict>,
    /// With a lower id than this. For the next page, give the id of the last record.
    pub before_id: Option<i64>,
    /// Reads no more of each record's arguments than this. Those that an older version stored can be of any size.
    pub argument_characters: Option<u32>,
}

/// The most records that are counted to find which ids a period spans.
pub(super) const SHORT_PERIOD_RECORDS: i64 = 50_000;

/// A statement and its arguments.
pub(super) struct Query<'a> {
    pub sql: String,
    pub args: Vec<Arg<'a>>,
}

#[derive(Default)]
pub(super) struct Conditions<'a> {
    pub sql: String,
    pub args: Vec<Arg<'a>>,
}

impl<'a> Conditions<'a> {
    /// `test` is a column and an operator. It is left out if there is no `value`.
    fn and(&mut self, test: &str, value: Option<Arg<'a>>, cast: &str) {
        if let Some(value) = value {
            self.args.push(value);
            self.sql += &format!(" AND {test} ${}{cast}", self.args.len());
        }
    }
}

impl AuditFilter {
    pub(super) fn period(&self, dialect: &Dialect) -> Conditions<'_> {
        let mut conditions = Conditions::default();
        conditions.and("time >=", self.since.map(Arg::Time), dialect.cast_to_time);
        conditions.and("time <", self.until.map(Arg::Time), dialect.cast_to_time);
        conditions
    }

    /// Counts the period's records up to [`SHORT_PERIOD_RECORDS`], and finds their least and greatest id.
    ///
    /// Records are read in the order of their ids, which the index on time cannot give. With these bounds a
    /// short period is read without passing over the rest of the log.
    pub(super) fn period_query(&self, dialect: &Dialect) -> Option<Query<'_>> {
        self.since.or(self.until)?;
        let Conditions { sql, args } = self.period(dialect);
        let sql = format!(
            "SELECT count(*), coalesce(min(id), 0), coalesce(max(id), 0) FROM
            (SELECT id FROM mullion_audit WHERE true{sql} ORDER BY time LIMIT {SHORT_PERIOD_RECORDS}) AS period"
        );
        Some(Query { sql, args })
    }

    /// What a record must meet to match and be among `ids`.
    pub(super) fn conditions(&self, dialect: &Dialect, ids: RangeInclusive<i64>) -> Conditions<'_> {
        let mut conditions = self.period(dialect);
        let last_id = self.before_id.map_or(i64::MAX, |id| id.saturating_sub(1)).min(*ids.end());
        conditions.and("id >=", Some(Arg::Int(*ids.start())), "");
        conditions.and("id <=", Some(Arg::Int(last_id)), "");
        conditions.and("who =", self.who.as_deref().map(indexable).map(Arg::Text), "");
        conditions.and("tenant =", self.tenant.as_ref().map(Tenant::as_str).map(Arg::Text), "");
        conditions.and("app =", self.app.as_ref().map(Slug::as_str).map(Arg::Text), "");
        // Written out, since a partial index is used only where the statement itself shows that it applies.
        if let Some(kind) = self.kind {
            let is_indexed = if kind == AuditKind::Call { "" } else { " AND kind <> 'call'" };
            conditions.sql += &format!(" AND kind = '{}'{is_indexed}", kind.as_str());
        }
        if let Some(verdict) = self.verdict {
            conditions.sql += &format!(" AND verdict = '{}'", verdict.as_str());
        }
        match self.action.as_ref().map(Pattern::as_keys) {
            Some(Keys::Key(name)) => conditions.and("action =", Some(Arg::Text(indexable(name))), ""),
            Some(Keys::Prefix(prefix)) => {
                conditions.and("action >=", Some(Arg::Text(prefix)), "");
                conditions.and("action <=", Some(Arg::Text(prefix)), &format!(" || '{}'", char::MAX));
            }
            Some(Keys::Whole) | None => {}
        }
        if !self.action_among.is_empty() {
            let first = conditions.args.len() + 1;
            conditions.args.extend(self.action_among.iter().map(|name| Arg::Text(indexable(name))));
            let places: Vec<_> = (first..=conditions.args.len()).map(|place| format!("${place}")).collect();
            conditions.sql += &format!(" AND action IN ({})", places.join(", "));
        }
        conditions
    }

    /// Each column with an index that serves this filter, and the part of the filter that is on that column.
    ///
    /// The likeliest to narrow comes first: changes and refusals are few, and a tenant has more records than a user.
    pub(super) fn indexed_parts(&self) -> Vec<(&'static str, Self)> {
        let (kind, verdict) = (
            self.kind.filter(|it| *it != AuditKind::Call),
            self.verdict.filter(|it| *it != Verdict::Allowed),
        );
        let parts = [
            kind.map(|_| ("kind", Self { kind, ..Self::default() })),
            verdict.map(|_| ("verdict", Self { verdict, ..Self::default() })),
            self.who.clone().map(|who| ("who", Self { who: Some(who), ..Self::default() })),
            self.action.clone().map(|action| ("action", Self { action: Some(action), ..Self::default() })),
            self.app.clone().map(|app| ("app", Self { app: Some(app), ..Self::default() })),
            self.tenant.clone().map(|tenant| ("tenant", Self { tenant: Some(tenant), ..Self::default() })),
        ];
        parts.into_iter().flatten().collect()
    }

    pub(super) fn has_prefix(&self) -> bool {
        self.action.as_ref().is_some_and(|action| !matches!(action.as_keys(), Keys::Key(_)))
    }
}

#[cfg(test)]
mod tests {
    use sqlx::AssertSqlSafe;

    use super::*;
    use crate::{Actor, AuditRecord, Store};

    fn record(n: i64) -> AuditRecord {
        let kind = if n % 500 == 0 { AuditKind::Change } else { AuditKind::Call };
        let verdict = if n % 500 == 1 { Verdict::Denied } else { Verdict::Allowed };
        let name = format!("n{}", n % 500);
        let mut record = AuditRecord::new(kind, Actor::new(&name, "key"), format!("{name}_find"), verdict);
        (record.tenant, record.app) = (name.parse().ok(), name.parse().ok());
        record.time = Timestamp::from_second(n).unwrap();
        record
    }

    /// `explain` starts a statement that gives the plan in the column `at`.
    async fn check_plans(store: &Store, explain: &str, at: usize) {
        type Case = (&'static str, fn(&mut AuditFilter));
        let cases: [Case; 10] = [
            ("time", |f| f.since = Timestamp::from_second(4990).ok()),
            ("time", |f| f.until = Timestamp::from_second(10).ok()),
            ("kind", |f| f.kind = Some(AuditKind::Change)),
            ("verdict", |f| f.verdict = Some(Verdict::Denied)),
            ("who", |f| f.who = Some("n7".into())),
            ("who", |f| (f.who, f.kind) = (Some("n7".into()), Some(AuditKind::Call))),
            ("tenant", |f| f.tenant = "n7".parse().ok()),
            ("app", |f| f.app = "n7".parse().ok()),
            ("action", |f| f.action = "n7_find".parse().ok()),
            ("action", |f| f.action = "n7_*".parse().ok()),
        ];
        for (column, narrow) in cases {
            let mut filter = AuditFilter::default();
            narrow(&mut filter);
            let by_ids = store.ids_query(&filter, 0..=i64::MAX, "DESC", 50).await.unwrap();
            let Query { sql, args } = filter.period_query(store.db().dialect).unwrap_or(by_ids);
            let rows =
                store.db().reader().all(AssertSqlSafe(format!("{explain} {sql}")), &args).await.unwrap();
            let plan = rows.iter().map(|row| row.text(at).unwrap()).collect::<Vec<_>>().join("\n");
            assert!(plan.contains(&format!("mullion_audit_by_{column}")), "{filter:?}\n{plan}");
            assert!(!plan.contains("SCAN mullion_audit"), "{filter:?}\n{plan}");
        }
    }

    #[tokio::test]
    async fn each_filter_uses_its_index_on_sqlite() {
        let store = Store::open("sqlite::memory:").await.unwrap();
        check_plans(&store, "EXPLAIN QUERY PLAN", 3).await;
    }

    #[tokio::test]
    #[ignore = "needs PostgreSQL"]
    async fn each_filter_uses_its_index_on_postgres() {
        use sqlx::{Connection, Executor};
        let url = std::env::var("MULLION_TEST_POSTGRES").unwrap();
        let schema = format!("test_{:x}", getrandom::u64().unwrap());
        let mut admin = sqlx::PgConnection::connect(&url).await.unwrap();
        admin.execute(AssertSqlSafe(format!("CREATE SCHEMA {schema}"))).await.unwrap();
        let joint = if url.contains('?') { '&' } else { '?' };
        let store = Store::open(&format!("{url}{joint}options[search_path]={schema}")).await.unwrap();

        store.append_audit(&(0..5000).map(record).collect::<Vec<_>>()).await.unwrap();
        store.db().writer().run("ANALYZE mullion_audit", &[]).await.unwrap();
        check_plans(&store, "EXPLAIN", 0).await;
        admin.execute(AssertSqlSafe(format!("DROP SCHEMA {schema} CASCADE"))).await.unwrap();
    }
}
