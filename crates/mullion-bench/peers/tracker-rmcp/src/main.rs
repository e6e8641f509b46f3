//! Mullion's `tracker` example, written with rmcp.

mod actions;
mod db;
#[cfg(test)]
mod tests;

use rmcp::handler::server::tool::ToolRouter;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::*;
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServerHandler, ServiceExt, prompt, prompt_handler, prompt_router, tool_handler};

struct Tracker {
    pool: sqlx::SqlitePool,
    team: Vec<String>,
    tools: ToolRouter<Self>,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Triage {
    /// The issue's number.
    id: String,
}

#[prompt_router]
impl Tracker {
    async fn new(url: &str, team: &[String]) -> anyhow::Result<Self> {
        Ok(Self { pool: db::open(url).await?, team: team.to_vec(), tools: actions::router() })
    }

    async fn issue(&self, id: &str) -> Result<db::Issue, ErrorData> {
        let id = id.parse().map_err(|_| ErrorData::invalid_params("`id` is no number.", None))?;
        let issue = self.issues_get(Parameters(db::Which { id })).await;
        Ok(issue.map_err(|error| ErrorData::invalid_params(error, None))?.0)
    }

    /// Triage an issue.
    #[prompt]
    async fn triage(&self, Parameters(input): Parameters<Triage>) -> Result<Vec<PromptMessage>, ErrorData> {
        let issue = self.issue(&input.id).await?;
        let text = format!("Who should take this issue, and how urgent is it?\n\n{}", issue.title);
        Ok(vec![PromptMessage::new_text(Role::User, text)])
    }
}

#[tool_handler(router = self.tools)]
#[prompt_handler]
impl ServerHandler for Tracker {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder().enable_tools().enable_prompts().enable_resources();
        ServerConfig::new(capabilities.build()).with_server_info(Implementation::new("tracker", "1.0.0"))
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        let template = ResourceTemplate::new("tracker://issues/{id}", "issue");
        Ok(ListResourceTemplatesResult::with_all_items(vec![template]))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let id = request.uri.strip_prefix("tracker://issues/");
        let issue = self.issue(id.ok_or(ErrorData::resource_not_found("No such resource.", None))?).await?;
        let contents = ResourceContents::text(serde_json::json!(issue).to_string(), request.uri);
        Ok(ReadResourceResult::new(vec![contents.with_mime_type("application/json")]).into())
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args().collect();
    let [_, url, team @ ..] = &arguments[..] else { anyhow::bail!("usage: tracker URL MEMBER...") };
    Tracker::new(url, team).await?.serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}
