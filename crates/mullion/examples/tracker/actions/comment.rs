use mullion::{Action, State, Structured, ToolError};
use sqlx::SqlitePool;

use crate::db::{self, Issue};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Comment {
    /// The issue's number.
    id: i64,
    text: String,
}

pub fn action() -> Action {
    mullion::action("comment").additive().describe("Add a comment to an issue.").handle(comment)
}

async fn comment(pool: State<SqlitePool>, input: Comment) -> Result<Structured<Issue>, ToolError> {
    let statement =
        sqlx::query("UPDATE issues SET comments = comments || ? || char(10) WHERE id = ? RETURNING *");
    db::one(&pool, statement.bind(input.text).bind(input.id)).await
}
