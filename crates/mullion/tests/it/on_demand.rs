use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use mullion::*;

use crate::support::*;

async fn endpoint(settings: Settings) -> Endpoint {
    let schema = json!({ "type": "object", "properties": { "path": { "type": "string", "description": "Absolute, in the vault." } }, "required": ["path"] });
    let shred =
        json!({ "name": "shred", "description": "Destroy a document for good.", "inputSchema": schema });
    let app = Mock::new([tool("read", true), tool("list", true), shred]).app("files");
    start(settings.app(app.bind("reader", parse("reader")).bind("*", parse("writer")))).await
}

async fn all_names(client: &Client) -> Vec<String> {
    client.tools().await.unwrap().into_iter().map(|tool| tool.name).collect()
}

#[tokio::test]
async fn the_built_ins_are_there_only_in_the_forms_that_need_them() {
    let client = endpoint(Settings::new()).await.client(caller("writer"));
    let own = [
        "mullion_search",
        "mullion_describe",
        "mullion_read",
        "mullion_call",
        "mullion_result",
        "mullion_capabilities",
    ];
    assert_eq!(all_names(&client.clone().form(Form::Search)).await, own);
    assert_eq!(all_names(&client.clone().form(Form::Brief)).await, [&["files"][..], &own].concat());
    assert_eq!(call(&client, "mullion_search", json!({ "query": "read" })).await, unknown("mullion_search"));
}

#[tokio::test]
async fn an_agent_finds_describes_and_calls() {
    let client = endpoint(Settings::new()).await.client(caller("writer")).form(Form::Search);
    let hit = call(&client, "mullion_search", json!({ "query": "destroy documents", "limit": 1.0 })).await;
    assert!(hit.starts_with("files_shred") && hit.contains("path") && hit.lines().count() == 1, "{hit}");
    assert!(
        call(&client, "mullion_describe", json!({ "name": "files_shred" })).await.contains("in the vault")
    );
    let invalid = call(&client, "mullion_call", json!({ "name": "files_shred" })).await;
    assert!(invalid.starts_with("error: ") && invalid.contains("in the vault"), "{invalid}");

    let shred = json!({ "name": "files_shred", "arguments": { "path": "/a" } });
    assert_eq!(
        call(&client, "mullion_read", shred.clone()).await,
        "error: files_shred is not read-only: use mullion_call."
    );
    assert_eq!(call(&client, "mullion_call", shred.clone()).await, r#"shred {"path":"/a"}"#);
    assert_eq!(call(&client, "mullion_read", json!({ "name": "files_list" })).await, "list {}");
    let nested = json!({ "name": "mullion_call", "arguments": shred });
    assert_eq!(
        call(&client, "mullion_read", nested).await,
        "error: mullion_call is a tool: call it directly."
    );
}

#[tokio::test]
async fn a_withheld_action_is_not_found_by_any_built_in() {
    let client = endpoint(Settings::new()).await.client(caller("reader")).form(Form::Search);
    assert!(!call(&client, "mullion_search", json!({ "query": "files_shred" })).await.contains("shred"));
    for builtin in ["mullion_describe", "mullion_read", "mullion_call"] {
        for name in ["files_shred", "files_never"] {
            let answer = call(&client, builtin, json!({ "name": name })).await;
            let rest = answer.strip_prefix(&format!("error: Unknown tool: {name}"));
            assert!(rest.is_some_and(|rest| !rest.contains("shred")), "{answer}");
        }
    }
}

async fn finds_shred(client: &Client) -> bool {
    call(&client.clone().form(Form::Search), "mullion_search", json!({ "query": "shred" }))
        .await
        .contains("files_shred")
}

#[tokio::test]
async fn an_earlier_search_does_not_outlive_a_change_or_pass_to_another_view() {
    let endpoint = endpoint(Settings::new()).await;
    let writer = endpoint.client(caller("writer"));
    assert!(!finds_shred(&writer.clone().filter(Filter::default().tags(["absent"]))).await);
    assert!(finds_shred(&writer).await);
    assert!(!finds_shred(&writer.clone().filter(Filter::default().tags(["absent"]))).await);
    assert!(!finds_shred(&endpoint.client(caller("reader"))).await);
    operator(&endpoint).add_rules(deny("writer", "files", &["shred"])).await.unwrap();
    assert!(!finds_shred(&writer).await);
}

#[tokio::test]
async fn each_search_asks_the_authorizer_again() {
    let admits = Arc::new(AtomicBool::new(true));
    let asked = admits.clone();
    let authorizer = move |_: &Caller, _: ActionName<'_>| asked.load(Ordering::Relaxed);
    let client = endpoint(Settings::new().authorizer(authorizer)).await.client(caller("writer"));
    assert!(finds_shred(&client).await);
    admits.store(false, Ordering::Relaxed);
    assert!(!finds_shred(&client).await);
}

#[tokio::test]
async fn describing_a_group_names_the_callers_own_actions() {
    let endpoint = endpoint(Settings::new()).await;
    let describe = async |user| {
        call(&endpoint.client(caller(user)).form(Form::Brief), "mullion_describe", json!({ "name": "files" }))
            .await
    };
    assert!(describe("reader").await.ends_with("its actions: files_read, files_list"));
    assert_eq!(describe("stranger").await, "error: Unknown tool: files");
}

#[tokio::test]
async fn a_budget_too_small_for_any_form_says_what_would_do() {
    let error =
        endpoint(Settings::new().budget(50)).await.client(caller("writer")).tools().await.unwrap_err();
    assert!(error.message.contains("50"), "{}", error.message);
}

#[tokio::test]
async fn a_hint_that_a_role_overrules_does_not_open_the_read_only_road() {
    let app =
        Mock::new([tool("wipe", true)]).app("a").assign("writer", parse("wipe")).bind("*", parse("user"));
    let client = start(Settings::new().app(app)).await.client(caller("user")).form(Form::Search);
    assert!(call(&client, "mullion_read", json!({ "name": "a_wipe" })).await.contains("not read-only"));
}
