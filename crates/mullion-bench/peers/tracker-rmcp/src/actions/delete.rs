use rmcp::handler::server::wrapper::Parameters;
use rmcp::{Json, Peer, RoleServer, tool, tool_router};

use crate::Tracker;
use crate::db::{self, Issue, Which};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Confirmation {
    confirm: bool,
}

rmcp::elicit_safe!(Confirmation);

#[tool_router(router = delete_router, vis = "pub")]
impl Tracker {
    /// Delete an issue, once the user agrees.
    #[tool(annotations(destructive_hint = true))]
    async fn issues_delete(
        &self,
        peer: Peer<RoleServer>,
        Parameters(input): Parameters<Which>,
    ) -> Result<Json<Issue>, String> {
        let answer = peer.elicit(format!("Delete issue {}?", input.id)).await;
        if !matches!(answer, Ok(Some(Confirmation { confirm: true }))) {
            return Err("The user did not agree.".to_owned());
        }
        let statement = sqlx::query("DELETE FROM issues WHERE id = ? RETURNING *");
        db::one(&self.pool, statement.bind(input.id)).await
    }
}
