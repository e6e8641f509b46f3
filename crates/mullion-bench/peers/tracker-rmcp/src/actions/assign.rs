use rmcp::handler::server::wrapper::Parameters;
use rmcp::{Json, tool, tool_router};

use crate::Tracker;
use crate::db::{self, Issue};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Assignment {
    /// The issue's number.
    id: i64,
    assignee: String,
}

#[tool_router(router = assign_router, vis = "pub")]
impl Tracker {
    /// Give an issue to someone on the team.
    #[tool(annotations(destructive_hint = true, idempotent_hint = true))]
    async fn issues_assign(&self, Parameters(input): Parameters<Assignment>) -> Result<Json<Issue>, String> {
        if !self.team.contains(&input.assignee) {
            return Err(format!("`assignee` must be one of {:?}.", self.team));
        }
        let statement = sqlx::query("UPDATE issues SET assignee = ? WHERE id = ? RETURNING *");
        db::one(&self.pool, statement.bind(input.assignee).bind(input.id)).await
    }
}
