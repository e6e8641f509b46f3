use rmcp::model::*;
use rmcp::service::{RequestContext, RunningService};
use rmcp::{ClientHandler, RoleClient, ServiceExt};
use serde_json::{Value, json};

struct User(bool);

impl ClientHandler for User {
    fn get_info(&self) -> ClientConfig {
        let capabilities = ClientCapabilities::builder().enable_elicitation().build();
        ClientConfig::new(capabilities, Implementation::new("test", "1"))
    }

    async fn create_elicitation(
        &self,
        _: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        Ok(ElicitResult::new(ElicitationAction::Accept).with_content(json!({ "confirm": self.0 })))
    }
}

type Client = RunningService<RoleClient, User>;

async fn fails(client: &Client, tool: &'static str, arguments: Value) -> bool {
    let call = CallToolRequestParams::new(tool).with_arguments(object(arguments));
    client.call_tool(call).await.unwrap().is_error == Some(true)
}

async fn client(agrees: bool) -> Client {
    let tracker = crate::Tracker::new("sqlite::memory:", &["ada".into()]).await.unwrap();
    let (ours, theirs) = tokio::io::duplex(4096);
    tokio::spawn(async { tracker.serve(theirs).await.unwrap().waiting().await });
    let client = User(agrees).serve(ours).await.unwrap();
    fails(&client, "issues_create", json!({ "title": "Leak" })).await;
    client
}

#[tokio::test]
async fn only_the_team_is_assigned() {
    let client = client(true).await;
    for (assignee, is_refused) in [("ada", false), ("eve", true)] {
        assert_eq!(
            fails(&client, "issues_assign", json!({ "id": 1, "assignee": assignee })).await,
            is_refused
        );
    }
}

#[tokio::test]
async fn deleting_asks_the_user() {
    for agrees in [true, false] {
        let client = client(agrees).await;
        fails(&client, "issues_delete", json!({ "id": 1 })).await;
        assert_eq!(fails(&client, "issues_get", json!({ "id": 1 })).await, agrees);
    }
}

#[tokio::test]
async fn the_resource_and_the_prompt_show_an_issue() {
    let client = client(true).await;
    let read = client.read_resource(ReadResourceRequestParams::new("tracker://issues/1")).await.unwrap();
    assert!(json!(read).to_string().contains("Leak"));
    let triage = GetPromptRequestParams::new("triage").with_arguments(object(json!({ "id": "1" })));
    assert!(json!(client.get_prompt(triage).await.unwrap()).to_string().contains("Leak"));
}
