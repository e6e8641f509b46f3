use rmcp::handler::server::wrapper::Parameters;
use rmcp::{Json, tool, tool_router};

use crate::Tracker;
use crate::db::{self, Issue};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct NewIssue {
    /// One line that says what is wrong.
    #[schemars(length(min = 1))]
    title: String,
}

#[tool_router(router = create_router, vis = "pub")]
impl Tracker {
    /// Open an issue.
    #[tool(annotations(destructive_hint = false))]
    async fn issues_create(&self, Parameters(input): Parameters<NewIssue>) -> Result<Json<Issue>, String> {
        if input.title.is_empty() {
            return Err("`title` is empty.".to_owned());
        }
        let statement = sqlx::query("INSERT INTO issues (title) VALUES (?) RETURNING *");
        db::one(&self.pool, statement.bind(input.title)).await
    }
}
