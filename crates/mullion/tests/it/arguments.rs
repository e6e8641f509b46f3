//! What happens to a call's arguments on their way to the provider, in each form.

use std::collections::BTreeMap;

use mullion::*;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::support::*;

fn editor() -> Mock {
    let with = |name, read_only, properties: Value| {
        let mut tool = tool(name, read_only);
        tool["description"] = format!("Does {name}. {}", "And more. ".repeat(40)).into();
        tool["inputSchema"]["properties"] = properties;
        tool
    };
    Mock::new([
        with("write", false, json!({ "path": { "type": "string" } })),
        with("edit", false, json!({ "path": { "type": "string" }, "dryRun": { "type": "boolean" } })),
        with("head", true, json!({ "lineCount": { "type": "integer" } })),
    ])
}

async fn client_of(app: App, settings: Settings) -> Client {
    start(settings.app(app.bind("*", parse("ann")))).await.client(caller("ann"))
}

#[tokio::test]
async fn a_group_refuses_another_actions_field_unless_it_is_null() {
    let mock = editor();
    let client = client_of(mock.app("fs"), Settings::new()).await.form(Form::Grouped);
    let refused = call(&client, "fs", json!({ "action": "write", "path": "a", "dryRun": true })).await;
    assert_eq!(
        refused,
        "error: Invalid arguments for fs_write: unknown field `dryRun`, which is only for edit.\n\
         Signature: fs_write(path?: string)"
    );
    assert_eq!(call(&client, "fs_write", json!({ "path": "a", "dryRun": true })).await, refused);
    assert_eq!(call(&client, "fs", json!({ "action": "write", "dryRun": null })).await, "write {}");
    assert_eq!(*mock.calls.lock().unwrap(), ["write {}"]);
}

#[tokio::test]
async fn on_demand_a_guessed_argument_is_refused_by_every_route() {
    let mock = editor();
    let client = client_of(mock.app("fs"), Settings::new()).await.form(Form::Brief);
    for (tool, arguments, meant) in [
        ("fs", json!({ "action": "edit", "dry_run": true }), "dryRun"),
        ("fs_edit", json!({ "dry_run": true }), "dryRun"),
        ("mullion_call", json!({ "name": "fs_edit", "arguments": { "dry_run": true } }), "dryRun"),
        ("mullion_call", json!({ "name": "fs_edit", "arguments": r#"{"dry_run": true}"# }), "dryRun"),
        ("mullion_read", json!({ "name": "fs_head", "arguments": { "line_count": 1 } }), "lineCount"),
    ] {
        let error = call(&client, tool, arguments).await;
        assert!(
            error.contains(&format!("did you mean `{meant}`?")) && error.contains("Input schema"),
            "{error}"
        );
    }
    assert!(mock.calls.lock().unwrap().is_empty());
    let flat = client.form(Form::Flat);
    assert_eq!(call(&flat, "fs_edit", json!({ "dry_run": true })).await, r#"edit {"dry_run":true}"#);
}

#[cfg(feature = "tokens")]
#[tokio::test]
async fn under_a_budget_it_depends_on_the_form_that_the_app_was_given() {
    for (budget, is_refused) in [(10_000, false), (700, true)] {
        let tools = (0..80).map(|index| tool(&format!("other{index}"), true));
        let app = editor().app("fs").provider(Mock::new(tools));
        let client = client_of(app, Settings::new().budget(budget)).await;
        assert_eq!(names(&client).await.contains(&"fs_edit".to_owned()), !is_refused);
        assert_eq!(
            call(&client, "fs_edit", json!({ "dry_run": true })).await.starts_with("error"),
            is_refused
        );
        assert_eq!(call(&client, "fs_edit", json!({ "dryRun": true })).await, r#"edit {"dryRun":true}"#);
    }
}

#[tokio::test]
async fn plain_mistakes_are_repaired_unless_validation_is_off() {
    let arguments = json!({ "path": null, "dryRun": "true" });
    let client = client_of(editor().app("fs"), Settings::new()).await;
    assert_eq!(call(&client, "fs_edit", arguments.clone()).await, r#"edit {"dryRun":true}"#);
    assert!(call(&client, "fs_edit", json!({ "dryRun": 7 })).await.starts_with("error"));

    let client = client_of(editor().app("fs").validate(false), Settings::new()).await;
    assert_eq!(call(&client, "fs_edit", arguments.clone()).await, format!("edit {arguments}"));
    assert_eq!(call(&client, "fs_edit", json!({ "dryRun": 7 })).await, r#"edit {"dryRun":7}"#);
}

#[tokio::test]
async fn each_part_of_a_group_takes_the_discriminator_that_it_lists() {
    let mut definitions: Vec<_> =
        ["get_a", "get_b", "get_c", "put_a", "put_b"].map(|name| tool(name, true)).into();
    definitions.iter_mut().for_each(|tool| tool["description"] = "word ".repeat(100).into());
    definitions[4]["inputSchema"]["properties"] = json!({ "action": {} });
    let client = client_of(Mock::new(definitions).app("kv"), Settings::new()).await.form(Form::Grouped);
    assert_eq!(names(&client).await, ["kv_get", "kv_other"]);
    assert_eq!(tools(&client).await[0]["inputSchema"]["required"], json!(["operation"]));
    for name in ["kv_get", "kv"] {
        assert_eq!(call(&client, name, json!({ "operation": "get_a" })).await, "get_a {}");
    }
}

#[derive(Deserialize, JsonSchema)]
struct Page {
    #[expect(dead_code)]
    size: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "by")]
#[expect(dead_code)]
enum Lookup {
    Id { id: u32 },
    Name { name: String, exact: Option<bool> },
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code)]
struct Find {
    #[serde(flatten)]
    page: Page,
    #[serde(flatten)]
    lookup: Lookup,
    pages: Option<BTreeMap<String, Page>>,
    extra: Option<Value>,
}

#[derive(Deserialize, JsonSchema)]
struct Labels {
    #[serde(flatten)]
    #[expect(dead_code)]
    labels: BTreeMap<String, String>,
}

#[derive(Deserialize, JsonSchema)]
struct Account {
    #[expect(dead_code)]
    account: Option<String>,
}

#[tokio::test]
async fn a_rust_action_refuses_a_field_that_its_input_does_not_have() {
    let raw = json!({ "type": "object", "properties": { "a": {} } });
    let actions = router("r")
        .common::<Account>()
        .add(query("find").handle(async |_: Find| "ok"))
        .add(query("labels").handle(async |_: Labels| "ok"))
        .add(query("none").handle(async || "ok"))
        .add(query("value").handle(async |_: Value| "ok"))
        .add(query("arguments").handle(async |_: Arguments| "ok"))
        .add(query("both").handle(async |_: Page, _: Arguments| "ok"))
        .add(query("raw").input_schema(&raw).handle(async |_: Arguments| "ok"));
    let app = App::derived(parse("x")).provider(Registry::new().merge(actions).unwrap());
    let client = client_of(app, Settings::new()).await.form(Form::Flat);
    for (action, arguments, refused) in [
        ("find", json!({ "by": "Name", "name": "a", "exact": true, "size": 1, "account": "a" }), None),
        (
            "find",
            json!({ "by": "Id", "id": 1, "pages": { "any": { "size": 1 } }, "extra": { "any": 1 } }),
            None,
        ),
        ("find", json!({ "by": "Id", "id": 1, "sise": 1 }), Some("`sise` (did you mean `size`?)")),
        ("find", json!({ "by": "Id", "id": 1, "exact": true }), Some("`exact`")),
        ("find", json!({ "by": "Id", "id": 1, "pages": { "any": { "x": 1 } } }), Some("`pages.any.x`")),
        ("labels", json!({ "any": "a" }), None),
        ("none", json!({ "account": "a" }), None),
        ("none", json!({ "any": 1 }), Some("`any`")),
        ("value", json!({ "any": 1 }), None),
        ("arguments", json!({ "any": 1 }), None),
        ("both", json!({ "any": 1 }), Some("`any`")),
        ("raw", json!({ "any": 1 }), None),
    ] {
        let result = call(&client, &format!("x_r_{action}"), arguments).await;
        match refused {
            Some(field) => assert!(result.contains(&format!("unknown field {field}")), "{action}: {result}"),
            None => assert_eq!(result, "ok", "{action}"),
        }
    }
}
