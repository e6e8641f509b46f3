//! Lists as servers really send them.

use std::sync::Arc;

use mullion::{Form, Settings};
use mullion_upstream::Upstream;
use serde_json::{Value, json};

use crate::calls::in_form;
use crate::gateway::*;
use crate::mock::*;

/// A server that answers every call with the name that it was called by.
async fn offering(tools: impl Into<Vec<Value>>) -> Arc<Mock> {
    let mock = Mock::new(OLD_HTTP).await;
    *mock.tools.lock() = tools.into();
    mock.script(|it| {
        (it.method() == "tools/call").then(|| it.result(said(it.params()["name"].as_str().unwrap())))
    });
    mock
}

fn with_schema(name: &str, schema: Value) -> Value {
    json!({ "name": name, "inputSchema": schema })
}

/// The tools of a server whose page for each cursor is `page`'s names and next cursor; with no page, an error.
async fn paged(
    limit: impl FnOnce(Upstream) -> Upstream,
    page: impl Fn(&Value) -> Option<(Vec<String>, Value)> + Send + Sync + 'static,
) -> (Vec<String>, Option<String>) {
    let mock = Mock::new(OLD_HTTP).await;
    mock.script(move |it| {
        (it.method() == "tools/list").then(|| match page(&it.params()["cursor"]) {
            Some((names, next)) => {
                it.result(json!({ "tools": names.iter().map(|name| tool(name)).collect::<Vec<_>>(), "nextCursor": next }))
            }
            None => it.error(json!({ "code": -32602, "message": "Invalid cursor" })),
        })
    });
    let gateway = Gateway::of(limit(mock.upstream())).await;
    let tools = gateway.user("a", Era::Stateless).await.tools().await;
    (tools.iter().map(|name| name.replace("app_", "")).collect(), gateway.status("app").last_error)
}

/// `pages` has each cursor's names and next cursor, under the cursor's JSON text.
async fn check_pages(pages: Value, expected: &[&str], fault: Option<&str>) {
    let page = move |cursor: &Value| serde_json::from_value(pages[cursor.to_string()].clone()).unwrap();
    let (tools, error) = paged(|upstream| upstream, page).await;
    assert_eq!(tools, expected);
    match fault {
        Some(fault) => assert_has(&error.unwrap(), fault),
        None => assert_eq!(error, None),
    }
}

#[tokio::test]
async fn every_page_is_listed_whatever_its_cursor_looks_like() {
    let pages =
        json!({ "null": [["a"], "é &"], "\"é &\"": [[], 0], "0": [["b"], ""], "\"\"": [["c"], null] });
    check_pages(pages, &["a", "b", "c"], None).await;
}

#[tokio::test]
async fn an_empty_cursor_that_means_the_end_is_no_fault() {
    check_pages(
        json!({ "null": [["a"], "1"], "\"1\"": [["b"], ""], "\"\"": [["a"], "1"] }),
        &["a", "b"],
        None,
    )
    .await;
}

#[tokio::test]
async fn broken_cursors_keep_what_was_gathered() {
    check_pages(json!({ "null": [["a"], 1], "1": [["a", "b"], 1] }), &["a", "b"], Some("circle")).await;
    check_pages(
        json!({ "null": [["a"], 1], "1": [["b"], 2], "2": [["c"], 1] }),
        &["a", "b", "c"],
        Some("circle"),
    )
    .await;
    check_pages(json!({ "null": [["a"], 1] }), &["a"], Some("page 2 of tools/list failed")).await;
}

#[tokio::test]
async fn a_page_that_is_no_object_is_a_fault_and_not_the_end() {
    let mock = Mock::new(OLD_HTTP).await;
    mock.script(|it| {
        let first = json!({ "tools": [tool("a")], "nextCursor": 1 });
        let page = if it.params()["cursor"].is_null() { first } else { Value::Null };
        (it.method() == "tools/list").then(|| it.result(page))
    });
    let gateway = Gateway::of(mock.upstream()).await;
    assert_eq!(gateway.user("a", Era::Stateless).await.tools().await, ["app_a"]);
    assert_has(&gateway.status("app").last_error.unwrap(), "not an object");
}

#[tokio::test]
async fn an_endless_list_stops_at_its_limits() {
    let endless = |cursor: &Value| {
        let page = cursor.as_u64().unwrap_or(0);
        Some((vec![format!("t{page}")], json!(page + 1)))
    };
    let (tools, error) = paged(|upstream| upstream.max_pages(3), endless).await;
    assert_eq!(tools, ["t0", "t1", "t2"]);
    assert_has(&error.unwrap(), "more than 3 pages");
    let (tools, error) = paged(|upstream| upstream.max_tools(2), endless).await;
    assert_eq!(tools, ["t0", "t1"]);
    assert_has(&error.unwrap(), "more than 2 entries");
}

#[tokio::test]
async fn odd_names_become_distinct_portable_names_in_any_order() {
    let long = "x".repeat(70);
    let mut own =
        ["Mower Status", "a.b", "a_b", "a/b", "日本語", &long, &format!("{long}y")].map(str::to_owned);
    let mut routes = Vec::new();
    for _ in 0..2 {
        let mock = offering(own.each_ref().map(|name| tool(name))).await;
        let gateway = Gateway::of(mock.upstream()).await;
        let mut user = gateway.user("a", Era::Handshake).await;
        let mut called = Vec::new();
        for name in user.tools().await {
            assert!(
                name.len() <= 64 && name.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it)),
                "{name}"
            );
            called.push((user.ok(&name).await, name));
        }
        assert!(own.iter().all(|own| called.iter().any(|(name, _)| name == own)), "{called:?}");
        routes.push(called);
        own.reverse();
    }
    assert_eq!(routes[0], routes[1]);
}

#[tokio::test]
async fn two_apps_with_one_tool_name_both_work_and_no_name_changes() {
    let (first, second) = (offering([tool("search")]).await, offering([tool("search")]).await);
    let settings = Settings::new().app(app("one", first.upstream()));
    let gateway = Gateway::new(settings.clone()).await;
    let mut user = gateway.user("a", Era::Stateless).await;
    assert_eq!(user.tools().await, ["one_search"]);
    gateway.0.reconfigure(settings.app(app("two", second.upstream()))).await;
    assert_eq!([user.ok("one_search").await, user.ok("two_search").await], ["search", "search"]);
    assert_eq!(user.tools().await, ["one_search", "two_search"]);
    assert_eq!(
        [first.all("tools/call").len(), second.all("tools/call").len(), first.all("initialize").len()],
        [1, 1, 1]
    );
}

#[tokio::test]
async fn references_keep_their_meaning_when_tools_define_one_name_differently() {
    let referring = |name: &str, place: &str, kind: &str| {
        let properties = json!({ name: { "$ref": format!("#/{place}/T") } });
        with_schema(
            name,
            json!({ "type": "object", "properties": properties, place: { "T": { "type": kind } } }),
        )
    };
    let tools = [
        referring("a", "$defs", "string"),
        referring("b", "$defs", "integer"),
        referring("c", "definitions", "boolean"),
    ];
    let values = [("a", json!("text")), ("b", json!(1)), ("c", json!(true))];
    for form in [Form::Flat, Form::Grouped] {
        let mock = offering(tools.clone()).await;
        let gateway =
            Gateway::new(Settings::new().options(in_form(form)).app(app("app", mock.upstream()))).await;
        let mut user = gateway.user("a", Era::Handshake).await;
        let definitions = user.definitions().await;
        for (index, (action, _)) in values.iter().enumerate() {
            let definition = definitions.get(index).unwrap_or(&definitions[0]);
            let validator = jsonschema::validator_for(&definition["inputSchema"]).unwrap();
            for (fits, value) in &values {
                let arguments = json!({ "action": action, *action: value });
                assert_eq!(validator.is_valid(&arguments), fits == action, "{definition}");
                let response = user.call(definition["name"].as_str().unwrap(), arguments).await;
                assert_eq!(response["result"]["isError"] != true, fits == action, "{response}");
            }
        }
    }
}

#[tokio::test]
async fn a_grouped_call_is_held_to_its_own_actions_schema() {
    let having = |name, field: &str, values: [&str; 2]| {
        with_schema(name, json!({ "type": "object", "properties": { field: { "enum": values } } }))
    };
    let tools = [
        having("a", "format", ["ui", "api"]),
        having("b", "format", ["api", "raw"]),
        having("c", "action", ["x", "y"]),
    ];
    let mock = offering(tools).await;
    let gateway =
        Gateway::new(Settings::new().options(in_form(Form::Grouped)).app(app("app", mock.upstream()))).await;
    let mut user = gateway.user("a", Era::Stateless).await;
    let group = user.definitions().await.remove(0);
    let choice = group["inputSchema"]["required"][0].as_str().unwrap();
    assert_has(failure(&user.call("app", json!({ choice: "a", "format": "raw" })).await), "format");
    assert_eq!(text(&user.call("app", json!({ choice: "c", "action": "x" })).await), "c");
    assert_eq!(
        mock.all("tools/call").iter().map(|call| &call.params()["arguments"]).collect::<Vec<_>>(),
        [&json!({ "action": "x" })]
    );
}

#[tokio::test]
async fn odd_but_plain_definitions_are_served_and_unusable_ones_are_left_out() {
    let usable = [
        json!({ "name": "no_schema" }),
        json!({ "name": "nulls", "description": null, "annotations": null, "outputSchema": null, "inputSchema": {} }),
        json!({ "name": "array_output", "inputSchema": { "type": "object" }, "outputSchema": { "type": "array" } }),
        with_schema("no_type", json!({ "properties": { "a": true, "b": { "type": ["string", "null"] } } })),
        with_schema("recursive", json!({ "type": "object", "properties": { "next": { "$ref": "#" } } })),
        with_schema("union", json!({ "anyOf": [{ "required": ["a"] }, { "maxProperties": 0 }] })),
        with_schema(
            "lookahead",
            json!({ "type": "object", "properties": { "a": { "pattern": "^(?!x)\\w+$" } } }),
        ),
        with_schema(
            "draft7",
            json!({ "$schema": "http://json-schema.org/draft-07/schema#", "properties": { "a": { "items": [{ "type": "string" }] } } }),
        ),
    ];
    let unusable = [
        json!({ "inputSchema": {} }),
        json!("text"),
        json!({ "name": 7 }),
        with_schema("scalar", json!({ "type": "string" })),
    ];
    let mock = offering([&usable[..], &unusable].concat()).await;
    let gateway = Gateway::of(mock.upstream()).await;
    let mut user = gateway.user("a", Era::Handshake).await;
    let definitions = user.definitions().await;
    assert_eq!(definitions.len(), usable.len(), "{definitions:?}");
    for definition in definitions {
        assert_eq!(definition["inputSchema"]["type"], "object", "{definition}");
        assert!(definition.get("outputSchema").is_none(), "{definition}");
        let name = definition["name"].as_str().unwrap();
        assert_eq!(format!("app_{}", user.ok(name).await), name);
    }
    assert_eq!(gateway.status("app").warnings.iter().filter(|it| it.contains("scalar")).count(), 1);
}

#[tokio::test]
async fn allow_and_deny_lists_hide_tools() {
    let mock = offering(["read_a", "read_b", "write"].map(tool)).await;
    let gateway = Gateway::of(
        mock.upstream().allow_tools(["read_*".parse().unwrap()]).deny_tools(["read_b".parse().unwrap()]),
    )
    .await;
    let mut user = gateway.user("a", Era::Stateless).await;
    assert_eq!(user.tools().await, ["app_read_a"]);
    assert_eq!(user.call("app_write", json!({})).await["error"]["code"], -32602);
}

#[tokio::test]
async fn a_changed_list_is_followed_and_announced() {
    for kind in KINDS {
        let (gateway, mock) = Gateway::with_mock(kind).await;
        let mut user = gateway.user("a", Era::Handshake).await;
        assert_eq!(user.tools().await.len(), 3);
        *mock.tools.lock() = vec![tool("new")];
        mock.broadcast(json!({ "jsonrpc": "2.0", "method": "notifications/tools/list_changed" })).await;
        while user.tools().await != ["app_new"] {
            user.next("notifications/tools/list_changed").await;
        }
    }
}

#[tokio::test]
async fn tools_are_served_though_the_other_lists_fail_or_hang() {
    let mock = Mock::new(OLD_STDIO).await;
    *mock.capabilities.lock() = json!({ "prompts": {}, "resources": {} });
    mock.script(|it| {
        (it.method() == "prompts/list").then(|| it.error(json!({ "code": -32603, "message": "oops" })))
    });
    let gateway = Gateway::of(mock.upstream().start_timeout(std::time::Duration::MAX)).await;
    assert_eq!(gateway.user("a", Era::Stateless).await.tools().await.len(), 3);
    assert_has(&gateway.last_error().await, "prompts/list failed: oops");
}
