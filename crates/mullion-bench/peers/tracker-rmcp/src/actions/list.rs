use rmcp::handler::server::wrapper::Parameters;
use rmcp::{Json, tool, tool_router};

use crate::Tracker;
use crate::db::{self, Issues};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Filter {
    /// List the closed ones in place of the open ones.
    #[serde(default)]
    closed: bool,
}

#[tool_router(router = list_router, vis = "pub")]
impl Tracker {
    /// List issues, newest first.
    #[tool(annotations(read_only_hint = true))]
    async fn issues_list(&self, Parameters(input): Parameters<Filter>) -> Result<Json<Issues>, String> {
        let statement = sqlx::query("SELECT * FROM issues WHERE closed = ? ORDER BY id DESC LIMIT 50");
        db::all(&self.pool, statement.bind(input.closed)).await
    }
}
