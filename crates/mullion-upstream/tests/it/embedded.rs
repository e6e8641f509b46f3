//! A server written with `rmcp`, as a provider.

use std::sync::atomic::{AtomicU32, Ordering};

use mullion_upstream::{Isolation, Upstream};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{ServerHandler, schemars, tool, tool_handler, tool_router};
use serde_json::json;

use crate::gateway::*;
use crate::mock::ERAS;

#[derive(Default)]
struct Counter(AtomicU32);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Step {
    by: u32,
}

#[tool_router]
impl Counter {
    #[tool(description = "Adds to the count")]
    fn add(&self, Parameters(Step { by }): Parameters<Step>) -> String {
        (self.0.fetch_add(by, Ordering::Relaxed) + by).to_string()
    }
}

#[tool_handler]
impl ServerHandler for Counter {}

#[tokio::test]
async fn an_rmcp_server_is_listed_validated_called_and_isolated() {
    let gateway = Gateway::of(Upstream::rmcp(Counter::default).isolation(Isolation::Caller)).await;
    for (name, era) in ["a", "b"].into_iter().zip(ERAS) {
        let mut user = gateway.user(name, era).await;
        assert_eq!(user.tools().await, ["app_add"]);
        assert_has(failure(&user.call("app_add", json!({ "by": "two" })).await), "by");
        for count in ["2", "4"] {
            assert_eq!(text(&user.call("app_add", json!({ "by": 2 })).await), count);
        }
    }
}
