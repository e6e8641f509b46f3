//! A server and a proxy on `rmcp`, set up for speed: stateless, with JSON replies, and with no checks of their own.

use std::process::Stdio;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
    PaginatedRequestParams, ProtocolVersion, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RequestContext, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpClientTransport, StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleClient, RoleServer, ServerHandler, ServiceExt};
use tokio::process::Command;

#[derive(Clone)]
struct Handler {
    tools: Arc<[Tool]>,
    upstream: Option<Arc<RunningService<RoleClient, ()>>>,
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.to_vec()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if let Some(upstream) = &self.upstream {
            let relayed = upstream.call_tool_once(request).await;
            return relayed.map_err(|error| ErrorData::internal_error(error.to_string(), None));
        }
        let text = request.arguments.as_ref().and_then(|arguments| arguments.get("text")?.as_str());
        let text = text.ok_or_else(|| ErrorData::invalid_params("`text` is required", None))?;
        Ok(CallToolResponse::Complete(CallToolResult::success(vec![ContentBlock::text(text)])))
    }
}

pub fn server(tools: &str) -> Result<Router> {
    Ok(router(Handler { tools: serde_json::from_str(tools)?, upstream: None }))
}

pub async fn proxy(upstream: String) -> Result<Router> {
    // The SDK's own client keeps no connection for the next request.
    let pooled = reqwest::Client::builder().no_proxy().build()?;
    let config = StreamableHttpClientTransportConfig::with_uri(upstream);
    let lifecycle = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
    let client =
        ().serve_with_lifecycle(StreamableHttpClientTransport::with_client(pooled, config), lifecycle)
            .await?;
    Ok(router(Handler { tools: client.list_all_tools().await?.into(), upstream: Some(Arc::new(client)) }))
}

/// The same proxy on standard input and output, in front of a child.
pub async fn proxy_stdio(mut upstream: Command) -> Result<()> {
    let mut child = upstream.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let client = ().serve(child.stdout.take().zip(child.stdin.take()).context("no pipes")?).await?;
    let handler = Handler { tools: client.list_all_tools().await?.into(), upstream: Some(Arc::new(client)) };
    handler.serve((tokio::io::stdin(), tokio::io::stdout())).await?.waiting().await?;
    Ok(())
}

fn router(handler: Handler) -> Router {
    let config =
        StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_json_response(true);
    let service = StreamableHttpService::new(
        move || Ok(handler.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    Router::new().route_service("/mcp", service)
}
