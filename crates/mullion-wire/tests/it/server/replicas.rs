//! Two replicas that share a secret and nothing else.

use mullion_wire::{Change, ServerOptions};
use serde_json::json;
use tokio::net::TcpListener;

use super::harness::*;
use super::stateless::resumed;

async fn replica() -> Running {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut options = ServerOptions::default();
    options.secret = Some(b"shared".to_vec());
    options.replica = Some(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
    Running::on(listener, options)
}

#[tokio::test]
async fn a_session_is_served_at_home_from_anywhere() {
    let (home, other) = (replica().await, replica().await);
    let client = home.session("analyst", HANDSHAKE).await.at(&other);
    let mut stream = client.stream().await;
    home.fake.changes.send(Change::Tools).unwrap();
    assert_eq!(stream.next().await["method"], "notifications/tools/list_changed");

    let mut call = client.send("tools/call", json!({ "name": "ask" })).await;
    assert_eq!(client.post(accept(&call.next().await)).await.status, 202);
    assert!(text(&call.next().await).starts_with("private-state"));

    let _call = client.send("tools/call", json!({ "name": "wait", "_meta": { "progressToken": 1 } })).await;
    client.post(cancel(1)).await;
    home.fake.saw("cancelled", 1).await;
    assert_eq!(client.at(&Running::start().await).send("ping", json!({})).await.status, 404);
    other.stop().await;
    assert_eq!(stream.try_next().await, None);
}

#[tokio::test]
async fn a_forwarded_request_is_not_forwarded_again() {
    let (home, other) = (replica().await, replica().await);
    let client = home.session("analyst", HANDSHAKE).await.at(&other).with("mullion-forwarded", "1");
    let _call = client.send("tools/call", json!({ "name": "wait", "_meta": { "progressToken": 1 } })).await;
    assert_eq!((home.fake.count("waiting"), other.fake.count("waiting")), (0, 1));
}

#[tokio::test]
async fn only_what_a_replica_held_goes_with_it() {
    let (home, other) = (replica().await, replica().await);
    let (client, session) = (home.client("analyst"), home.session("analyst", HANDSHAKE).await.at(&other));
    let resume = async |arguments: serde_json::Value| {
        resumed(arguments.clone(), &client.call("ask", arguments).await["result"]["requestState"])
    };
    let (held, free) = (resume(json!({ "hold": true })).await, resume(json!({})).await);
    let task = json!({ "taskId": client.call("task", json!({})).await["result"]["taskId"] });
    let client = client.at(&other);
    assert_eq!(client.rpc("tasks/get", task.clone()).await["result"]["status"], "input_required");
    assert!(text(&client.rpc("tools/call", held.clone()).await).starts_with("private-state"));

    home.stop().await;
    // The first attempt may still meet the connection that the stopped replica is closing.
    session.send("ping", json!({})).await;
    for (method, params) in [("tools/call", held), ("tasks/get", task)] {
        assert!(client.rpc(method, params).await["error"]["message"].as_str().unwrap().contains("is gone"));
    }
    assert!(text(&client.rpc("tools/call", free).await).starts_with("private-state"));
    let mut call = session.send("tools/call", json!({ "name": "ask" })).await;
    session.post(accept(&call.next().await)).await;
    assert!(text(&call.next().await).starts_with("private-state"));
}
