use mullion::{Action, State, Structured, ToolError};
use sqlx::SqlitePool;

use crate::db::{self, Issue, Which};

pub fn action() -> Action {
    mullion::mutation("close").idempotent().describe("Close an issue.").handle(close)
}

async fn close(pool: State<SqlitePool>, input: Which) -> Result<Structured<Issue>, ToolError> {
    let statement = sqlx::query("UPDATE issues SET closed = TRUE WHERE id = ? RETURNING *");
    db::one(&pool, statement.bind(input.id)).await
}
