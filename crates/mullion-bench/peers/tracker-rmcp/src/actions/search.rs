use rmcp::handler::server::wrapper::Parameters;
use rmcp::{Json, tool, tool_router};

use crate::Tracker;
use crate::db::{self, Issues};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Search {
    /// What the title holds.
    text: String,
}

#[tool_router(router = search_router, vis = "pub")]
impl Tracker {
    /// Find issues by their title.
    #[tool(annotations(read_only_hint = true))]
    async fn issues_search(&self, Parameters(input): Parameters<Search>) -> Result<Json<Issues>, String> {
        let statement = sqlx::query("SELECT * FROM issues WHERE instr(lower(title), lower(?)) LIMIT 50");
        db::all(&self.pool, statement.bind(input.text)).await
    }
}
