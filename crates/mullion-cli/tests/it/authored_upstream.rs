//! A server that is written with the library, behind the gateway.

use mullion::{Registry, action, mutation, query, router};
use serde_json::json;

use crate::support::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Which {
    id: u32,
}

fn registry() -> Registry {
    let todo = router("todo")
        .describe("Things to do")
        .discriminator("verb")
        .add(query("list").describe("Show unfinished chores").handle(async || "listed"))
        .add(action("finish").handle(async |it: Which| format!("finished {}", it.id)))
        .add(mutation("purge").handle(async |_: Which| "purged"));
    Registry::new().merge(todo).unwrap().merge(query("ping").handle(async || "pong")).unwrap()
}

/// The server as the app `app`, which `viewer` may read and `owner` may use wholly. `more` continues its table.
fn project(more: &str) -> Project {
    let address = RUNTIME.block_on(async {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, http) = (listener.local_addr().unwrap(), registry().endpoint().await.unwrap().http());
        tokio::spawn(http.serve(listener, mullion::axum::Router::new(), std::future::pending()));
        address
    });
    Project::new(&format!(
        "[users.viewer]\n[users.owner]\n[apps.app]\nurl = 'http://{address}/mcp'\n\
         bind = {{ reader = ['viewer'], '*' = ['owner'] }}\n{more}"
    ))
}

fn actions(project: &Project, user: &str) -> Vec<String> {
    let names = tool_names(&project.run(&format!("tools --as {user} --form flat --json")).exits(0).json());
    names.iter().filter_map(|name| name.strip_prefix("app_todo_")).map(str::to_owned).collect()
}

#[test]
fn the_gateway_decides_and_searches_each_action_and_clients_see_the_same_group() {
    let project = project("");
    assert_eq!(actions(&project, "viewer"), ["list"]);
    let through = project.run("tools --as owner --json").json()["tools"][0].take();
    let direct = RUNTIME.block_on(async { registry().client().await.unwrap().tools().await.unwrap() });
    let mut direct = json!(direct[0]);
    direct["name"] = "app_todo".into();
    assert_eq!(through, direct);
    assert!(!project.run("tools --as owner --form flat --json").stdout.contains("mullion/"));

    project.run(r#"call --as owner app_todo '{"verb": "finish", "id": 3}'"#).exits(0).says("finished 3");
    project.run(r#"call --as viewer app_todo '{"verb": "finish", "id": 3}'"#).exits(1);
    let built_in = |rest: &str| project.run(&format!("call --as owner --form search {rest}"));
    built_in(r#"mullion_search '{"query": "chores"}'"#).says("app_todo_list");
    built_in(r#"mullion_read '{"name": "app_todo_list"}'"#).exits(0).says("listed");
    built_in(r#"mullion_read '{"name": "app_todo_purge", "arguments": {"id": 1}}'"#).says("not read-only");

    project.run("app pin app").exits(0);
    project.run(r#"call --as owner app_todo_purge '{"id": 1}'"#).exits(0).says("purged");
}

#[test]
fn a_setting_can_name_an_action_or_its_group() {
    let deny = |tools| format!("[[deny]]\nwho = '*'\napp = 'app'\ntools = ['{tools}']");
    for (more, user, expected) in [
        (&*deny("todo"), "owner", &[][..]),
        (&deny("todo_purge"), "owner", &["finish", "list"]),
        (&deny("todo.purge"), "owner", &["finish", "list"]),
        ("disabled_tools = ['todo']", "owner", &[]),
        ("enabled_tools = ['todo']", "owner", &["finish", "list", "purge"]),
        ("[authorizer]\ndeny = ['app_todo']", "owner", &[]),
        ("roles = { writer = ['todo'], reader = ['todo_*', 'ping'] }", "viewer", &[]),
        ("roles = { writer = ['todo'], reader = ['todo.finish'] }", "viewer", &["finish"]),
        ("roles = { reader = ['todo'], writer = ['todo_p*'] }", "viewer", &["finish", "list"]),
    ] {
        let project = project(more);
        assert_eq!(actions(&project, user), expected, "{more}");
        assert!(!project.run("check").exits(0).stdout.contains("matches no"), "{more}");
    }
    project(&deny("todo")).run("call --as owner app_todo_list {}").exits(1).says("Unknown tool");
}

#[test]
fn a_guard_on_the_group_holds_for_its_actions() {
    let guard = |rest: &str| project(&format!("[[guard]]\napp = 'app'\ntools = ['todo']\n{rest}"));
    let some = guard("arguments.verb = { none_of = ['purge'] }");
    assert_eq!(actions(&some, "owner"), ["finish", "list"]);
    some.run("check").exits(0);
    some.run("call --as owner app_todo_list {}").exits(0).says("listed");

    let both = guard("arguments = { verb = { one_of = ['finish'] }, id = { max = 5 } }");
    assert_eq!(actions(&both, "owner"), ["finish"]);
    both.run(r#"call --as owner app_todo_finish '{"id": 5}'"#).exits(0);
    both.run(r#"call --as owner app_todo_finish '{"id": 6}'"#).exits(1).says("`id`");

    let approved = guard("arguments.verb = { one_of = ['list'] }\napprovers = ['viewer']");
    approved.run("call --as owner app_todo_list {}").exits(0);
    approved.run(r#"call --as owner app_todo_purge '{"id": 1}'"#).exits(1).says("approv");
    let id = approved.run("approval list --json").json()[0]["id"].as_str().unwrap().to_owned();
    approved.run(&format!("approval approve {id} --as viewer")).exits(0);
    approved.run(r#"call --as owner app_todo_purge '{"id": 1}'"#).exits(0).says("purged");
}

#[test]
fn a_manifest_that_names_the_group_fails_the_app() {
    let project = project("tools = [{ name = 'todo', role = 'writer' }, { name = 'ping', role = 'reader' }]");
    project.run("check").exits(1).says("todo_purge");
}
