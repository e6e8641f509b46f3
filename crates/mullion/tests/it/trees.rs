use mullion::access::{Keys, Operations, Rule, Target};
use mullion::*;

use crate::support::*;

fn on_notes(keys: Keys) -> Target {
    Target::Tree(parse("a/notes/notes"), keys)
}

async fn put(client: &Client, key: &str) -> String {
    call(client, "notes_put", json!({ "key": key, "value": key })).await
}

#[tokio::test]
async fn a_narrow_deny_leaves_the_tool_listed_and_is_enforced_on_the_data() {
    let secret = Rule::deny(parse("viewer"), Operation::Read, on_notes(Keys::Prefix("b".into())));
    let endpoint = start(Settings::new().app(notes()).rules([secret])).await;
    let (editor, viewer) = (endpoint.client(caller("editor")), endpoint.client(caller("viewer")));
    for key in ["a", "b1", "b2", "b3", "b4", "b5", "c"] {
        assert_eq!(put(&editor, key).await, "Done.");
    }
    assert_eq!(names(&viewer).await, ["notes_get", "notes_scan"]);
    assert_eq!(call(&viewer, "notes_get", json!({ "key": "a" })).await, "a");
    for key in ["b1", "b-absent"] {
        let refusal = format!("error: You may not read the key {key:?} of the tree a/notes/notes");
        assert_eq!(call(&viewer, "notes_get", json!({ "key": key })).await, refusal);
    }
    assert_eq!(call(&viewer, "notes_scan", json!({ "key": "" })).await, r#"["a", "c"] false"#);
    assert_eq!(call(&viewer, "notes_scan", json!({ "key": "b" })).await, "[] false");
    assert_eq!(call(&editor, "notes_scan", json!({ "key": "", "value": "a" })).await, r#"["b1", "b2"] true"#);
}

#[tokio::test]
async fn tenants_have_their_own_trees() {
    let endpoint = start(Settings::new().app(notes())).await;
    let within = |tenant| endpoint.client(caller("editor").in_tenant(parse(tenant)));
    put(&within("acme"), "k").await;
    assert_eq!(call(&within("other"), "notes_get", json!({ "key": "k" })).await, "absent");
    assert_eq!(call(&within("other"), "notes_delete", json!({ "key": "k" })).await, "false");
    assert_eq!(call(&within("acme"), "notes_get", json!({ "key": "k" })).await, "k");
}

#[tokio::test]
async fn a_tool_reaches_only_the_trees_that_its_manifest_names() {
    let other = |slug, scope| {
        App::new(notes_manifest(slug, scope)).provider(notes_registry()).consent().bind("*", parse("editor"))
    };
    let everything = Rule::allow(parse("editor"), Operations::ALL, Target::Cluster);
    let settings = Settings::new().app(notes()).app(other("report", Scope::of_app(parse("notes"), "notes")));
    let client = start(settings.app(other("crm", Scope::adopted("customers"))).rules([everything]))
        .await
        .client(caller("editor"));
    put(&client, "k").await;
    call(&client, "crm_put", json!({ "tree": "customers", "key": "k", "value": "adopted" })).await;
    let get = async |tool: &str, tree| call(&client, tool, json!({ "tree": tree, "key": "k" })).await;

    assert_eq!(get("report_get", "a/notes/notes").await, "k");
    assert_eq!(get("crm_get", "customers").await, "adopted");
    for (tool, tree) in [("crm_get", "a/notes/notes"), ("notes_get", "customers"), ("notes_get", "tools")] {
        assert!(get(tool, tree).await.starts_with("error: You may not"), "{tool} {tree}");
    }
}

#[tokio::test]
async fn a_running_call_loses_its_data_with_its_grant() {
    let manifest =
        Manifest::new(parse("slow")).tree("t").role(Role::new("r").can(Operation::Write).on(Scope::own("t")));
    let twice = async |context: Context, State(pause): State<tokio::sync::Barrier>| {
        let tree = context.tree("t")?;
        tree.put("before", "").await?;
        pause.wait().await;
        pause.wait().await;
        Ok::<_, ToolError>(tree.put("after", "").await?)
    };
    let pause = std::sync::Arc::new(tokio::sync::Barrier::new(2));
    let shared = pause.clone();
    let twice = move |context| twice(context, State(shared.clone()));
    let app = App::new(manifest.tool("go", "r"))
        .provider(Registry::new().merge(action("go").handle(twice)).unwrap());
    let endpoint = start(Settings::new().app(app.bind("r", parse("user")))).await;
    let revoke = async {
        pause.wait().await;
        operator(&endpoint).disable(&parse("slow")).await.unwrap();
        pause.wait().await;
    };
    let client = endpoint.client(caller("user"));
    let (result, ()) = tokio::join!(call(&client, "slow_go", json!({})), revoke);
    assert_eq!(result, "error: You may not write the key \"after\" of the tree a/slow/t");
}

#[tokio::test]
async fn racing_updates_lose_nothing() {
    let manifest =
        Manifest::new(parse("c")).tree("t").role(Role::new("r").can(Operations::DATA).on(Scope::own("t")));
    let count = async |context: Context| {
        let next = context
            .tree("t")?
            .update_json("n", |n: Option<u32>| Ok::<_, ToolError>(n.unwrap_or(0) + 1))
            .await?;
        Ok::<_, ToolError>(format!("{next:02}"))
    };
    let app = App::new(manifest.tool("up", "r"))
        .provider(Registry::new().merge(action("up").handle(count)).unwrap());
    let client = start(Settings::new().app(app.bind("r", parse("user")))).await.client(caller("user"));
    let mut counts = futures_util::future::join_all((0..12).map(|_| call(&client, "c_up", json!({})))).await;
    counts.sort();
    assert_eq!(counts, (1..=12).map(|n| format!("{n:02}")).collect::<Vec<_>>());
}

#[tokio::test]
async fn the_data_tool_takes_a_rule_of_its_own() {
    let allowed = Rule::allow(
        parse("analyst"),
        parse::<Operations>("read,scan"),
        on_notes(Keys::Prefix("open/".into())),
    );
    let endpoint = start(Settings::new().app(notes()).rules([allowed])).await;
    let (editor, analyst) = (endpoint.client(caller("editor")), endpoint.client(caller("analyst")));
    put(&editor, "open/1").await;
    put(&editor, "shut/1").await;
    let data = async |client, action, key: &str| {
        let mut arguments = json!({ "action": action, "tree": "a/notes/notes" });
        arguments[if action == "scan" { "prefix" } else { "key" }] = key.into();
        call(client, "mullion_data", arguments).await
    };
    assert_eq!(data(&editor, "get", "open/1").await, unknown("mullion_data"));
    assert_eq!(call(&analyst, "mullion_data", json!({ "action": "trees" })).await, r#"["a/notes/notes"]"#);
    assert_eq!(
        data(&analyst, "scan", "").await,
        r#"{"entries":[{"key":"open/1","value":"\"open/1\""}],"more":false}"#
    );
    assert!(data(&analyst, "get", "shut/1").await.starts_with("error: You may not read"));
    assert!(data(&analyst, "delete", "open/1").await.ends_with("get, trees, scan."));
}
