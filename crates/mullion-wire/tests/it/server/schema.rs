//! Every kind of message, against the protocol's own schemas.

use mullion_wire::Change;
use serde_json::{Value, json};

use super::harness::*;
use super::tasks::begin_in_session;

struct Schema(Value);

impl Schema {
    fn of(revision: &str) -> Self {
        let folder = std::env::var("MULLION_SHARED").expect("MULLION_SHARED must be set");
        Self(
            serde_json::from_slice(&std::fs::read(format!("{folder}/mcp-schema/{revision}.json")).unwrap())
                .unwrap(),
        )
    }

    #[track_caller]
    fn check(&self, definition: &str, value: &Value) {
        let mut schema = self.0.clone();
        schema["$ref"] = format!("#/$defs/{definition}").into();
        if let Err(error) = jsonschema::validate(&schema, value) {
            panic!("not a {definition}: {error}");
        }
    }

    #[track_caller]
    fn result(&self, definition: &str, response: &Value) {
        self.check("JSONRPCResultResponse", response);
        self.check(definition, &response["result"]);
    }

    /// What both eras have.
    async fn common(&self, server: &Running, client: &Client, stream: &mut Answer) {
        let reference =
            json!({ "ref": { "type": "ref/prompt", "name": "a" }, "argument": { "name": "a", "value": "" } });
        for (method, params, definition) in [
            ("tools/list", json!({}), "ListToolsResult"),
            ("prompts/list", json!({}), "ListPromptsResult"),
            ("resources/list", json!({}), "ListResourcesResult"),
            ("resources/templates/list", json!({}), "ListResourceTemplatesResult"),
            ("resources/read", json!({ "uri": "test://a" }), "ReadResourceResult"),
            ("prompts/get", json!({ "name": "a", "arguments": { "messages": [] } }), "GetPromptResult"),
            ("completion/complete", reference, "CompleteResult"),
            (
                "tools/call",
                json!({ "name": "reflect", "arguments": { "content": [], "structuredContent": 1 } }),
                "CallToolResult",
            ),
        ] {
            self.result(definition, &client.rpc(method, params).await);
        }
        let meta = json!({ "progressToken": 1, "io.modelcontextprotocol/logLevel": "info" });
        let mut call = client.send("tools/call", json!({ "name": "notify", "_meta": meta })).await;
        self.check("ProgressNotification", &call.next().await);
        self.check("LoggingMessageNotification", &call.next().await);
        for (change, definition) in [
            (Change::Tools, "ToolListChangedNotification"),
            (Change::Prompts, "PromptListChangedNotification"),
            (Change::Resources, "ResourceListChangedNotification"),
            (Change::Updated("test://a".into()), "ResourceUpdatedNotification"),
        ] {
            server.fake.changes.send(change).unwrap();
            self.check(definition, &stream.next().await);
        }
        self.check("JSONRPCErrorResponse", &client.call("other", json!({})).await);
        self.check("JSONRPCErrorResponse", &client.post("{").await.next().await);
        self.check("JSONRPCErrorResponse", &client.with("origin", "null").post("").await.next().await);
    }
}

#[tokio::test]
#[ignore = "needs the protocol's schemas in MULLION_SHARED"]
async fn stateless_messages_are_valid() {
    let (schema, server) = (Schema::of(STATELESS), Running::start().await);
    let client = server.client("analyst");
    let filter = json!({
        "toolsListChanged": true, "promptsListChanged": true, "resourcesListChanged": true,
        "resourceSubscriptions": ["test://a"],
    });
    let mut stream = client.send("subscriptions/listen", json!({ "notifications": filter })).await;
    schema.check("SubscriptionsAcknowledgedNotification", &stream.next().await);
    schema.common(&server, &client, &mut stream).await;
    schema.result("DiscoverResult", &client.rpc("server/discover", json!({})).await);
    schema.result("InputRequiredResult", &client.call("ask", json!({})).await);
    schema.result("Result", &client.call("task", json!({})).await);
    schema.check(
        "MissingRequiredClientCapabilityError",
        &client.declaring(json!({})).call("ask", json!({})).await,
    );
    schema.check("HeaderMismatchError", &client.with("mcp-name", "other").call("ask", json!({})).await);
    let unknown =
        client.with("mcp-protocol-version", "1").post(request(1, "ping", json!({}))).await.next().await;
    schema.check("UnsupportedProtocolVersionError", &unknown);
    server.stop().await;
    schema.check("SubscriptionsListenResultResponse", &stream.next().await);
}

#[tokio::test]
#[ignore = "needs the protocol's schemas in MULLION_SHARED"]
async fn handshake_messages_are_valid() {
    let (schema, server) = (Schema::of(HANDSHAKE), Running::start().await);
    let capabilities = json!({ "elicitation": { "form": {}, "url": {} }, "sampling": {}, "roots": {} });
    let client = server.client("analyst").initialized(HANDSHAKE, capabilities).await;
    schema.result("InitializeResult", &client.post(initialize(HANDSHAKE, json!({}))).await.next().await);
    schema.result("EmptyResult", &client.rpc("resources/subscribe", json!({ "uri": "test://a" })).await);
    schema.common(&server, &client, &mut client.stream().await).await;
    for (method, params, definition) in [
        (
            "elicitation/create",
            json!({ "mode": "url", "message": "Sign in", "url": "https://example.com" }),
            "ElicitRequest",
        ),
        ("sampling/createMessage", json!({ "messages": [], "maxTokens": 1 }), "CreateMessageRequest"),
        ("roots/list", Value::Null, "ListRootsRequest"),
    ] {
        schema.check(
            definition,
            &client.call("ask", json!({ "question": { "method": method, "params": params } })).await,
        );
    }

    schema.result("CreateTaskResult", &client.rpc("tools/call", json!({ "name": "task", "task": {} })).await);
    let task = begin_in_session(&client).await;
    schema.result("GetTaskResult", &client.rpc("tasks/get", task.clone()).await);
    let mut waiting = client.send("tasks/result", task.clone()).await;
    schema.check("ElicitRequest", &waiting.next().await);
    schema.result("CancelTaskResult", &client.rpc("tasks/cancel", task).await);
    schema.check("CancelledNotification", &waiting.next().await);

    let mut waiting = client.send("tasks/result", begin_in_session(&client).await).await;
    client.post(accept(&waiting.next().await)).await;
    schema.result("CallToolResult", &waiting.next().await);
}
