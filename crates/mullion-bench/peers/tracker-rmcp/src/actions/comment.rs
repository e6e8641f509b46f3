use rmcp::handler::server::wrapper::Parameters;
use rmcp::{Json, tool, tool_router};

use crate::Tracker;
use crate::db::{self, Issue};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Comment {
    /// The issue's number.
    id: i64,
    text: String,
}

#[tool_router(router = comment_router, vis = "pub")]
impl Tracker {
    /// Add a comment to an issue.
    #[tool(annotations(destructive_hint = false))]
    async fn issues_comment(&self, Parameters(input): Parameters<Comment>) -> Result<Json<Issue>, String> {
        let statement =
            sqlx::query("UPDATE issues SET comments = comments || ? || char(10) WHERE id = ? RETURNING *");
        db::one(&self.pool, statement.bind(input.text).bind(input.id)).await
    }
}
