use rmcp::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::query::Query;
use sqlx::sqlite::{SqliteArguments, SqliteRow};
use sqlx::{FromRow, Sqlite, SqlitePool};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Issue {
    pub id: i64,
    pub title: String,
    pub assignee: Option<String>,
    pub closed: bool,
    pub comments: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Issues {
    pub issues: Vec<Issue>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Which {
    /// The issue's number.
    pub id: i64,
}

pub async fn open(url: &str) -> sqlx::Result<SqlitePool> {
    let pool = SqlitePool::connect(url).await?;
    sqlx::query(include_str!("schema.sql")).execute(&pool).await?;
    Ok(pool)
}

type Statement<'a> = Query<'a, Sqlite, SqliteArguments>;

pub async fn all(pool: &SqlitePool, statement: Statement<'_>) -> Result<Json<Issues>, String> {
    Ok(Json(Issues { issues: statement.try_map(read).fetch_all(pool).await.map_err(internal)? }))
}

pub async fn one(pool: &SqlitePool, statement: Statement<'_>) -> Result<Json<Issue>, String> {
    let issue = statement.try_map(read).fetch_optional(pool).await.map_err(internal)?;
    issue.map(Json).ok_or_else(|| "There is no such issue.".to_owned())
}

fn read(row: SqliteRow) -> sqlx::Result<Issue> {
    let (id, title, assignee, closed, comments) = FromRow::from_row(&row)?;
    Ok(Issue { id, title, assignee, closed, comments })
}

pub fn internal(error: impl std::fmt::Display) -> String {
    eprintln!("{error}");
    "Internal error.".to_owned()
}
