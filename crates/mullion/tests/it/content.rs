use mullion::wire::{Change, Interest, List, Method, Reference, Request, to_json};
use mullion::*;

use crate::support::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Topic {
    topic: String,
}

fn library(mark: &'static str) -> Registry {
    let brief = prompt("brief").complete("topic", async |_, typed| vec![format!("{typed}ing")]);
    let registry = Registry::new().instructions(format!("Use {mark}."));
    let registry =
        registry.merge(brief.handle(async |it: Topic| format!("Brief me on {}.", it.topic))).unwrap();
    let registry =
        registry.merge(resource("doc://index", "index").handle(move || async move { mark })).unwrap();
    registry.merge(resource("doc://pages/{topic}", "page").handle(async |it: Topic| it.topic)).unwrap()
}

async fn listed(client: &Client, list: List, key: &str) -> Vec<Value> {
    client
        .list(list)
        .await
        .unwrap()
        .iter()
        .map(|entry| serde_json::from_str::<Value>(entry.get()).unwrap()[key].clone())
        .collect()
}

async fn answer(client: &Client, request: impl Into<Request>, pointer: &str) -> Result<Value, String> {
    let result = client.request(request).await.map_err(|error| error.message)?;
    Ok(serde_json::from_str::<Value>(result.get()).unwrap().pointer(pointer).unwrap().clone())
}

async fn read(client: &Client, uri: &str) -> Result<Value, String> {
    answer(client, Method::ReadResource { uri: uri.into() }, "/contents/0/text").await
}

#[tokio::test]
async fn prompts_resources_and_completions_are_for_the_holders_of_the_role() {
    let app = App::derived(parse("docs"))
        .provider(library("docs"))
        .bind("reader", parse("user"))
        .bind("writer", parse("other"));
    let endpoint = start(Settings::new().app(app)).await;
    let (user, other) = (endpoint.client(caller("user")), endpoint.client(caller("other")));
    let get = || Method::GetPrompt {
        name: "docs_brief".into(),
        arguments: Some(to_json(&json!({ "topic": "tax" }))),
    };
    let mut complete = Request::from(Method::Complete { reference: Reference::Prompt("docs_brief".into()) });
    complete.rest.set("argument", to_json(&json!({ "name": "topic", "value": "bill" })));

    assert_eq!(listed(&user, List::Prompts, "name").await, ["docs_brief"]);
    assert_eq!(answer(&user, get(), "/messages/0/content/text").await, Ok(json!("Brief me on tax.")));
    assert_eq!(answer(&user, complete.clone(), "/completion/values").await, Ok(json!(["billing"])));
    assert_eq!(read(&user, "doc://pages/a%20b").await, Ok(json!("a b")));

    for list in [List::Prompts, List::Resources, List::Templates] {
        assert!(other.list(list).await.unwrap().is_empty());
    }
    assert_eq!(answer(&other, get(), "").await, Err("Unknown prompt: docs_brief".into()));
    assert_eq!(answer(&other, complete, "").await, Err("Unknown prompt: docs_brief".into()));
    assert_eq!(
        read(&other, "doc://index").await,
        read(&other, "doc://never").await.map_err(|error| error.replace("never", "index"))
    );
}

#[tokio::test]
async fn of_two_apps_with_one_uri_the_first_that_the_caller_has_serves_it() {
    let app = |slug| App::derived(parse(slug)).provider(library(slug)).bind("reader", parse("both"));
    let endpoint = start(Settings::new().app(app("b").bind("reader", parse("one"))).app(app("a"))).await;
    let both = endpoint.client(caller("both"));
    assert_eq!(listed(&both, List::Resources, "uri").await, ["doc://index"]);
    assert_eq!(read(&both, "doc://index").await, Ok(json!("a")));
    assert_eq!(read(&endpoint.client(caller("one")), "doc://index").await, Ok(json!("b")));
}

#[tokio::test]
async fn updates_stop_with_the_grant() {
    let live = LiveRegistry::new(library("docs"));
    let endpoint = start(
        Settings::new().app(App::derived(parse("docs")).provider(live.clone()).bind("*", parse("user"))),
    )
    .await;
    let mut interest = Interest::default();
    interest.uris.push("doc://index".into());
    let mut changes = endpoint.client(caller("user")).watch(interest).await.unwrap();
    live.resource_updated("doc://pages/other");
    live.resource_updated("doc://index");
    assert_eq!(next_change(&mut changes).await, Some(Change::Updated("doc://index".into())));

    operator(&endpoint).disable(&parse("docs")).await.unwrap();
    live.resource_updated("doc://index");
    assert!(is_quiet(&mut changes).await);
}
