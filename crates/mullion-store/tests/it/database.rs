use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use mullion_access::{Binding, Membership, TreeId, TreeName};
use mullion_store::{Actor, Change, Committed, Store};
use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use tempfile::TempDir;

pub const LONG: Duration = Duration::from_secs(60);

/// Where one test's store is: a fresh folder or a fresh schema.
pub struct TestDatabase {
    pub url: String,
    /// Leads to the database itself, also if `url` leads to a pooler.
    direct_url: String,
    pub folder: TempDir,
    pub schema: Option<String>,
}

impl TestDatabase {
    pub fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        let url = format!("sqlite:{}", folder.path().join("store.db").display());
        Self { direct_url: url.clone(), url, folder, schema: None }
    }

    pub async fn postgres() -> Self {
        let base = std::env::var("MULLION_TEST_POSTGRES").expect("MULLION_TEST_POSTGRES must be a URL");
        let schema = format!("test_{:x}", getrandom::u64().unwrap());
        let joint = if base.contains('?') { '&' } else { '?' };
        let url = format!("{base}{joint}options[search_path]={schema}&application_name={schema}");
        let database = Self {
            direct_url: url.clone(),
            url,
            folder: TempDir::new().unwrap(),
            schema: Some(schema.clone()),
        };
        database.sql(&format!("CREATE SCHEMA {schema}")).await;
        database
    }

    pub async fn remove(self) {
        self.sql(&format!("DROP SCHEMA {} CASCADE", self.schema.as_ref().unwrap())).await;
    }

    pub fn file(&self) -> PathBuf {
        self.folder.path().join("store.db")
    }

    pub async fn open(&self) -> Store {
        Store::open(&self.url).await.unwrap()
    }

    /// Reads a number and a text from each row, behind the store's back.
    pub async fn pairs(&self, sql: &'static str) -> Vec<(i64, String)> {
        if self.schema.is_some() {
            let mut connection = PgConnection::connect(&self.direct_url).await.unwrap();
            sqlx::query_as(sql).fetch_all(&mut connection).await.unwrap()
        } else {
            let mut connection = SqliteConnection::connect(&self.url).await.unwrap();
            sqlx::query_as(sql).fetch_all(&mut connection).await.unwrap()
        }
    }

    /// Runs statements behind the store's back.
    pub async fn sql(&self, sql: &str) {
        let sql = sqlx::raw_sql(AssertSqlSafe(sql));
        if self.schema.is_some() {
            sql.execute(&mut PgConnection::connect(&self.direct_url).await.unwrap()).await.unwrap();
        } else {
            let mut connection = SqliteConnection::connect(&format!("{}?mode=rwc", self.url)).await.unwrap();
            sql.execute(&mut connection).await.unwrap();
            connection.close().await.unwrap();
        }
    }
}

pub fn p<T: FromStr<Err: std::fmt::Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

pub fn actor() -> Actor {
    Actor::new("operator", "cli").os_user("deploy")
}

pub async fn commit(store: &Store, changes: impl Into<Vec<Change>>) -> Committed {
    store.commit(&actor(), changes).await.unwrap()
}

pub fn tree(tenant: &str, name: &str) -> TreeId {
    p::<TreeName>(name).in_tenant(p(tenant))
}

pub fn member(user: &str) -> Membership {
    Membership::new(p("group:staff"), p(user))
}

pub fn bind(app: &str, reach: &str) -> Change {
    Change::Bind { app: p(app), binding: Binding::new("reader", p("group:staff")).within(p(reach)) }
}
