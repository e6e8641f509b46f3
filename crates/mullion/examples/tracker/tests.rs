use mullion::{Client, Elicited};
use serde_json::json;

async fn client(agrees: bool) -> Client {
    let client = crate::tracker("sqlite::memory:", &["ada".into()]).await.unwrap().client().await.unwrap();
    client.call("issues_create", &json!({ "title": "Leak" })).await.unwrap();
    client.answering(move |_| Elicited::Accept(json!({ "confirm": agrees })))
}

#[tokio::test]
async fn only_the_team_is_assigned() {
    let client = client(true).await;
    for (assignee, is_refused) in [("ada", false), ("eve", true)] {
        let result = client.call("issues_assign", &json!({ "id": 1, "assignee": assignee })).await.unwrap();
        assert_eq!(result.is_error(), is_refused);
    }
}

#[tokio::test]
async fn deleting_asks_the_user() {
    for agrees in [true, false] {
        let client = client(agrees).await;
        client.call("issues_delete", &json!({ "id": 1 })).await.unwrap();
        assert_eq!(client.call("issues_get", &json!({ "id": 1 })).await.unwrap().is_error(), agrees);
    }
}

#[tokio::test]
async fn the_resource_and_the_prompt_show_an_issue() {
    let client = client(true).await;
    assert!(client.read("tracker://issues/1").await.unwrap().contains("Leak"));
    assert!(client.prompt("triage", &json!({ "id": "1" })).await.unwrap().contains("Leak"));
}
