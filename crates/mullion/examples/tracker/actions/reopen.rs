use mullion::{Action, State, Structured, ToolError};
use sqlx::SqlitePool;

use crate::db::{self, Issue, Which};

pub fn action() -> Action {
    mullion::mutation("reopen").idempotent().describe("Open a closed issue again.").handle(reopen)
}

async fn reopen(pool: State<SqlitePool>, input: Which) -> Result<Structured<Issue>, ToolError> {
    let statement = sqlx::query("UPDATE issues SET closed = FALSE WHERE id = ? RETURNING *");
    db::one(&pool, statement.bind(input.id)).await
}
