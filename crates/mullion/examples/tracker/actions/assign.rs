use mullion::guard::Condition;
use mullion::{Action, State, Structured, ToolError};
use sqlx::SqlitePool;

use crate::db::{self, Issue};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Assignment {
    /// The issue's number.
    id: i64,
    assignee: String,
}

pub fn action(team: &[String]) -> Action {
    mullion::mutation("assign")
        .idempotent()
        .describe("Give an issue to someone on the team.")
        .guard("assignee", Condition::new().one_of(team.to_vec()))
        .handle(assign)
}

async fn assign(pool: State<SqlitePool>, input: Assignment) -> Result<Structured<Issue>, ToolError> {
    let statement = sqlx::query("UPDATE issues SET assignee = ? WHERE id = ? RETURNING *");
    db::one(&pool, statement.bind(input.assignee).bind(input.id)).await
}
