use mullion::{Action, State, Structured, ToolError};
use sqlx::SqlitePool;

use crate::db::{self, Issue};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct NewIssue {
    /// One line that says what is wrong.
    #[schemars(length(min = 1))]
    title: String,
}

pub fn action() -> Action {
    mullion::action("create").additive().describe("Open an issue.").handle(create)
}

async fn create(pool: State<SqlitePool>, input: NewIssue) -> Result<Structured<Issue>, ToolError> {
    let statement = sqlx::query("INSERT INTO issues (title) VALUES (?) RETURNING *");
    db::one(&pool, statement.bind(input.title)).await
}
