use rmcp::handler::server::wrapper::Parameters;
use rmcp::{Json, tool, tool_router};

use crate::Tracker;
use crate::db::{self, Issue};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct NewTitle {
    /// The issue's number.
    id: i64,
    /// One line that says what is wrong.
    #[schemars(length(min = 1))]
    title: String,
}

#[tool_router(router = retitle_router, vis = "pub")]
impl Tracker {
    /// Change an issue's title.
    #[tool(annotations(destructive_hint = true, idempotent_hint = true))]
    async fn issues_retitle(&self, Parameters(input): Parameters<NewTitle>) -> Result<Json<Issue>, String> {
        if input.title.is_empty() {
            return Err("`title` is empty.".to_owned());
        }
        let statement = sqlx::query("UPDATE issues SET title = ? WHERE id = ? RETURNING *");
        db::one(&self.pool, statement.bind(input.title).bind(input.id)).await
    }
}
