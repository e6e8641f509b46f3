use mullion::{Action, State, Structured, ToolError};
use sqlx::SqlitePool;

use crate::db::{self, Issues};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Search {
    /// What the title holds.
    text: String,
}

pub fn action() -> Action {
    mullion::query("search").describe("Find issues by their title.").handle(search)
}

async fn search(pool: State<SqlitePool>, input: Search) -> Result<Structured<Issues>, ToolError> {
    let statement = sqlx::query("SELECT * FROM issues WHERE instr(lower(title), lower(?)) LIMIT 50");
    db::all(&pool, statement.bind(input.text)).await
}
