use mullion::{Action, State, Structured, ToolError};
use sqlx::SqlitePool;

use crate::db::{self, Issues};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Filter {
    /// List the closed ones in place of the open ones.
    #[serde(default)]
    closed: bool,
}

pub fn action() -> Action {
    mullion::query("list").describe("List issues, newest first.").handle(list)
}

async fn list(pool: State<SqlitePool>, input: Filter) -> Result<Structured<Issues>, ToolError> {
    let statement = sqlx::query("SELECT * FROM issues WHERE closed = ? ORDER BY id DESC LIMIT 50");
    db::all(&pool, statement.bind(input.closed)).await
}
