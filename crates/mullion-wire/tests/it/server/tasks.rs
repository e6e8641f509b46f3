//! Tasks, in both eras.

use serde_json::{Value, json};

use super::harness::*;

const RELATED: &str = "io.modelcontextprotocol/related-task";

pub async fn begin_in_session(client: &Client) -> Value {
    let created = client.rpc("tools/call", json!({ "name": "task", "task": {} })).await;
    json!({ "taskId": created["result"]["task"]["taskId"] })
}

#[tokio::test]
async fn a_stateless_client_polls_and_updates_its_own_task() {
    let server = Running::start().await;
    let client = server.client("analyst");
    let created = &client.call("task", json!({})).await["result"];
    assert_eq!((&created["resultType"], &created["ttlMs"]), (&json!("task"), &json!(60_000)));
    let task = json!({ "taskId": created["taskId"] });

    assert_eq!(server.client("reader").rpc("tasks/get", task.clone()).await["error"]["code"], -32602);
    assert_eq!(client.rpc("tasks/get", json!({ "taskId": "private-0" })).await["error"]["code"], -32602);
    assert_eq!(
        client.declaring(json!({})).send("tasks/get", task.clone()).await.failure().await,
        (400, -32021)
    );
    assert_eq!(client.declaring(json!({})).call("task", json!({})).await["error"]["code"], -32021);

    let state = &client.rpc("tasks/get", task.clone()).await["result"];
    assert_eq!((&state["taskId"], &state["inputRequests"]["q"]), (&task["taskId"], &super::fake::question()));
    let update = json!({ "taskId": task["taskId"], "inputResponses": { "q": { "action": "decline" } } });
    assert_eq!(client.rpc("tasks/update", update).await["result"]["resultType"], "complete");
    assert_eq!(text(&client.rpc("tasks/get", task).await["result"]), r#"{"action":"decline"}"#);
}

#[tokio::test]
async fn waiting_for_a_result_relays_the_tasks_questions() {
    let server = Running::start().await;
    let client = server.session("analyst", HANDSHAKE).await;
    let task = begin_in_session(&client).await;
    let state = &client.rpc("tasks/get", task.clone()).await["result"];
    assert_eq!(
        json!([state["status"], state["ttl"], state["pollInterval"]]),
        json!(["input_required", 60_000, 25])
    );
    assert_eq!(state["inputRequests"], Value::Null);

    let mut waiting = client.send("tasks/result", task.clone()).await;
    let question = waiting.next().await;
    assert_eq!(question["params"]["_meta"][RELATED], task);
    client.post(accept(&question)).await;
    let response = waiting.next().await;
    assert_eq!((text(&response), &response["result"]["_meta"][RELATED]), (r#"{"action":"accept"}"#, &task));
    assert_eq!(client.rpc("tasks/cancel", task).await["error"]["code"], -32602);
}

#[tokio::test]
async fn a_task_that_is_cancelled_or_fails_ends_the_wait() {
    let server = Running::start().await;
    let client = server.session("analyst", HANDSHAKE).await;
    let task = begin_in_session(&client).await;
    let waiting = client.send("tasks/result", task.clone()).await;
    assert_eq!(client.rpc("tasks/cancel", task).await["result"]["status"], "cancelled");
    assert_eq!(waiting.all().await.last().unwrap()["error"]["message"], "The task was cancelled");

    let mut waiting = client.send("tasks/result", begin_in_session(&client).await).await;
    let error = json!({ "code": -9, "message": "No" });
    client.post(json!({ "jsonrpc": "2.0", "id": waiting.next().await["id"], "error": error })).await;
    assert_eq!(waiting.next().await["error"], error);
}

#[tokio::test]
async fn an_older_client_that_asked_for_no_task_gets_its_result() {
    let server = Running::start().await;
    let client = server.session("analyst", "2025-06-18").await;
    let mut call = client.send("tools/call", json!({ "name": "task" })).await;
    client.post(accept(&call.next().await)).await;
    assert_eq!(text(&call.next().await), r#"{"action":"accept"}"#);
}
