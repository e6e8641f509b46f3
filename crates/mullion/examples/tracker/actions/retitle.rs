use mullion::{Action, State, Structured, ToolError};
use sqlx::SqlitePool;

use crate::db::{self, Issue};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct NewTitle {
    /// The issue's number.
    id: i64,
    /// One line that says what is wrong.
    #[schemars(length(min = 1))]
    title: String,
}

pub fn action() -> Action {
    mullion::mutation("retitle").idempotent().describe("Change an issue's title.").handle(retitle)
}

async fn retitle(pool: State<SqlitePool>, input: NewTitle) -> Result<Structured<Issue>, ToolError> {
    let statement = sqlx::query("UPDATE issues SET title = ? WHERE id = ? RETURNING *");
    db::one(&pool, statement.bind(input.title).bind(input.id)).await
}
