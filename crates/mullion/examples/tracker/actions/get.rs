use mullion::{Action, State, Structured, ToolError};
use sqlx::SqlitePool;

use crate::db::{self, Issue, Which};

pub fn action() -> Action {
    mullion::query("get").describe("Read one issue.").handle(get)
}

pub async fn get(pool: State<SqlitePool>, input: Which) -> Result<Structured<Issue>, ToolError> {
    let statement = sqlx::query("SELECT * FROM issues WHERE id = ?");
    db::one(&pool, statement.bind(input.id)).await
}
