use mullion::{Action, Context, State, Structured, ToolError};
use sqlx::SqlitePool;

use crate::db::{self, Issue, Which};

pub fn action() -> Action {
    mullion::mutation("delete").describe("Delete an issue, once the user agrees.").handle(delete)
}

async fn delete(
    context: Context,
    pool: State<SqlitePool>,
    input: Which,
) -> Result<Structured<Issue>, ToolError> {
    if !context.confirm(&format!("Delete issue {}?", input.id))? {
        return Err(ToolError::new("The user did not agree."));
    }
    let statement = sqlx::query("DELETE FROM issues WHERE id = ? RETURNING *");
    db::one(&pool, statement.bind(input.id)).await
}
