//! What filtered queries cost over a long audit log: on SQLite, and on the PostgreSQL that `MULLION_TEST_POSTGRES` names.
//!
//! The first argument is the number of records. The default is a million.

use std::error::Error;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use mullion_store::{Actor, AuditFilter, AuditKind, AuditRecord, Store, Verdict};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Case = (&'static str, fn(&mut AuditFilter));

const DAYS: i64 = 90;
const RECORDS_PER_BATCH: i64 = 10_000;

fn days_ago(days: i64) -> Option<Timestamp> {
    Timestamp::now().checked_sub(SignedDuration::from_hours(24 * days)).ok()
}

const CASES: [Case; 14] = [
    ("no filter", |_| {}),
    ("the busiest user", |f| f.who = Some("user-0".into())),
    ("a rare user", |f| f.who = Some("user-777".into())),
    ("an unknown user", |f| f.who = Some("nobody".into())),
    ("a tenant", |f| f.tenant = "tenant-7".parse().ok()),
    ("an action", |f| f.action = "app7_tool3".parse().ok()),
    ("the busiest app's actions", |f| f.action = "app0_*".parse().ok()),
    ("a rare app's actions", |f| f.action = "app7_*".parse().ok()),
    ("changes", |f| f.kind = Some(AuditKind::Change)),
    ("one user's denials", |f| (f.who, f.verdict) = (Some("user-0".into()), Some(Verdict::Denied))),
    ("one user in one app, with no match", |f| (f.who, f.app) = (Some("user-0".into()), "app7".parse().ok())),
    ("a day, two months ago", |f| (f.since, f.until) = (days_ago(61), days_ago(60))),
    ("before 45 days ago", |f| f.until = days_ago(45)),
    ("one user's last month", |f| (f.who, f.since) = (Some("user-777".into()), days_ago(30))),
];

/// Half of all calls are one user's, to one app. One in 50 is denied, and one record in 1,000 is of a change.
fn record(n: i64, time: Timestamp) -> AuditRecord {
    let (user, app) = if n % 2 == 0 { (0, 0) } else { (n % 1000, n / 2 % 50) };
    let kind = if n % 1000 == 3 { AuditKind::Change } else { AuditKind::Call };
    let verdict = if n % 50 == 4 { Verdict::Denied } else { Verdict::Allowed };
    let actor = Actor::new(format!("user-{user}"), "key");
    let mut record = AuditRecord::new(kind, actor, format!("app{app}_tool{}", n / 100 % 20), verdict);
    (record.tenant, record.app) =
        (format!("tenant-{}", user % 20).parse().ok(), format!("app{app}").parse().ok());
    (record.method, record.outcome) = (Some("tools/call".into()), Some("done".into()));
    record.reason = format!("user-{user} holds the role reader of app{app} through group:staff");
    record.time = time;
    record
}

async fn fill(url: &str, records: i64) -> Result<Store> {
    let store = Store::open(url).await?;
    let start = days_ago(DAYS).ok_or("the clock is wrong")?;
    let time = |n| start + SignedDuration::from_micros(DAYS * 86_400_000_000 / records * n);
    for first in (0..records).step_by(RECORDS_PER_BATCH as usize) {
        let batch = (first..records.min(first + RECORDS_PER_BATCH)).map(|n| record(n, time(n)));
        store.append_audit(&batch.collect::<Vec<_>>()).await?;
    }
    Ok(store)
}

/// The median of five runs of what `mullion audit` does for the latest 50.
async fn measure(database: &str, store: &Store) -> Result<()> {
    for (name, narrow) in CASES {
        let (mut filter, mut times, mut found) = (AuditFilter::default(), [Duration::ZERO; 5], 0);
        narrow(&mut filter);
        for time in &mut times {
            let start = Instant::now();
            let span = store.audit_span(&filter, 50).await?;
            let mut within_span = filter.clone();
            within_span.before_id = Some(span.last + 1);
            found = store.audit_after(&within_span, span.after, 50).await?.records.len();
            *time = start.elapsed();
        }
        times.sort_unstable();
        println!("{database:12}{name:36}{found:>4} records{:>10.1?}", times[2]);
    }
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let records = std::env::args().skip(1).find_map(|argument| argument.parse().ok()).unwrap_or(1_000_000);
    let folder = tempfile::tempdir()?;
    measure("SQLite", &fill(&format!("sqlite:{}", folder.path().join("store.db").display()), records).await?)
        .await?;

    let Ok(url) = std::env::var("MULLION_TEST_POSTGRES") else { return Ok(()) };
    let (mut admin, schema) = (PgConnection::connect(&url).await?, format!("bench_{}", std::process::id()));
    admin.execute(AssertSqlSafe(format!("CREATE SCHEMA {schema}"))).await?;
    let joint = if url.contains('?') { '&' } else { '?' };
    let store = fill(&format!("{url}{joint}options[search_path]={schema}"), records).await?;
    // What autovacuum would have done over those days.
    admin.execute(AssertSqlSafe(format!("VACUUM ANALYZE {schema}.mullion_audit"))).await?;
    let measured = measure("PostgreSQL", &store).await;
    admin.execute(AssertSqlSafe(format!("DROP SCHEMA {schema} CASCADE"))).await?;
    measured
}
