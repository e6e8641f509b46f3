use rmcp::handler::server::wrapper::Parameters;
use rmcp::{Json, tool, tool_router};

use crate::Tracker;
use crate::db::{self, Issue, Which};

#[tool_router(router = close_router, vis = "pub")]
impl Tracker {
    /// Close an issue.
    #[tool(annotations(destructive_hint = true, idempotent_hint = true))]
    async fn issues_close(&self, Parameters(input): Parameters<Which>) -> Result<Json<Issue>, String> {
        let statement = sqlx::query("UPDATE issues SET closed = TRUE WHERE id = ? RETURNING *");
        db::one(&self.pool, statement.bind(input.id)).await
    }
}
