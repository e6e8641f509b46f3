use rmcp::handler::server::wrapper::Parameters;
use rmcp::{Json, tool, tool_router};

use crate::Tracker;
use crate::db::{self, Issue, Which};

#[tool_router(router = reopen_router, vis = "pub")]
impl Tracker {
    /// Open a closed issue again.
    #[tool(annotations(destructive_hint = true, idempotent_hint = true))]
    async fn issues_reopen(&self, Parameters(input): Parameters<Which>) -> Result<Json<Issue>, String> {
        let statement = sqlx::query("UPDATE issues SET closed = FALSE WHERE id = ? RETURNING *");
        db::one(&self.pool, statement.bind(input.id)).await
    }
}
