use rmcp::handler::server::wrapper::Parameters;
use rmcp::{Json, tool, tool_router};

use crate::Tracker;
use crate::db::{self, Issue, Which};

#[tool_router(router = get_router, vis = "pub")]
impl Tracker {
    /// Read one issue.
    #[tool(annotations(read_only_hint = true))]
    pub async fn issues_get(&self, Parameters(input): Parameters<Which>) -> Result<Json<Issue>, String> {
        let statement = sqlx::query("SELECT * FROM issues WHERE id = ?");
        db::one(&self.pool, statement.bind(input.id)).await
    }
}
