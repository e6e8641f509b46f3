//! A REST API in the config: `init`, `check`, pins, and what the endpoint adds to its calls.

use serde_json::{Value, json};

use crate::support::*;

const LOCAL: &str =
    "users.local = {}\ngroups.owners = ['local']\n[apps.pets]\nbind.'*' = ['owners']\nform = 'flat'\n";

fn pets() -> Value {
    let operation = |id: &str, tag: &str| json!({ "operationId": id, "tags": [tag] });
    json!({
        "openapi": "3.0.3",
        "info": { "title": "Pet Store API" },
        "servers": [{ "url": "https://pets.example.invalid/v1" }],
        "paths": {
            "/pets": { "get": operation("list", "pets"), "post": operation("add", "pets"), "delete": operation("clear", "pets") },
            "/staff": { "get": operation("staff", "admin") },
        },
    })
}

fn project(keys: &str) -> Project {
    let project = Project::new(&format!("{LOCAL}openapi = 'docs/pets.json'\n{keys}"));
    project.write("docs/pets.json", pets().to_string());
    project
}

#[test]
fn init_writes_the_app_with_a_variable_for_each_credential() {
    let (project, mut document) = (Project::empty(), pets());
    document["security"] = json!([{ "token": [], "key": [] }]);
    document["components"] = json!({ "securitySchemes": {
        "token": { "type": "http", "scheme": "bearer" },
        "key": { "type": "apiKey", "in": "query", "name": "api key" },
    } });
    project.write("pets.json", document.to_string());
    project
        .run("init --openapi pets.json")
        .exits(0)
        .says("4 operations")
        .says("MULLION_APP_PET_STORE__TOKEN");
    let table = r#"[apps.pet-store]
openapi = "pets.json"
url = "https://pets.example.invalid/v1"
headers.Authorization = "Bearer ${MULLION_APP_PET_STORE__TOKEN}"
query."api key" = "${MULLION_APP_PET_STORE__API_KEY}"
"#;
    assert!(project.read("mullion.toml").contains(table), "{}", project.read("mullion.toml"));
    Ran::of(
        project
            .command("check")
            .env("MULLION_APP_PET_STORE__TOKEN", "t")
            .env("MULLION_APP_PET_STORE__API_KEY", "k"),
        "",
    )
    .exits(0);

    project.run("init --openapi pets.json --name other").exits(1).says("[apps.other]");
    project.run("init --openapi pets.json -c pets.json --force").exits(2);
    project.write("bare.yaml", "swagger: 2.0\nbasePath: /api/v2/\npaths: {}");
    project.run("init --openapi bare.yaml --force").exits(0);
    assert!(project.read("mullion.toml").contains(r#"url = "${MULLION_APP_API__URL}/api/v2""#));
}

#[test]
fn a_document_cannot_have_init_name_another_programs_or_apps_variable() {
    let variable = |title: &str, header: &str| {
        let (project, mut document) = (Project::empty(), pets());
        document["info"] = json!({ "title": title, "version": "1" });
        document["security"] = json!([{ "key": [] }]);
        document["components"] =
            json!({ "securitySchemes": { "key": { "type": "apiKey", "in": "header", "name": header } } });
        project.write("api.json", document.to_string());
        let mut init = project.command("init --openapi api.json --json");
        let report = Ran::of(init.env("MULLION_APP_TAKEN__TOKEN", "t"), "").exits(0).json();
        report["variables"][0]["name"].as_str().unwrap().to_owned()
    };
    assert_eq!(variable("GitHub", "Token"), "MULLION_APP_GITHUB__TOKEN");
    assert_eq!(variable("Pet Store", "Token"), "MULLION_APP_PET_STORE__TOKEN");
    assert_eq!(variable("Pet", "_Store__Token"), "MULLION_APP_PET__STORE_TOKEN");
    assert_eq!(variable("Taken", "Token"), "MULLION_APP_TAKEN__TOKEN_2");
}

#[test]
fn init_writes_client_credentials_where_they_are_the_only_flow() {
    let (project, mut document) = (Project::empty(), pets());
    let flow = json!({ "tokenUrl": "/oauth/token", "scopes": { "pets": "" } });
    document["components"] =
        json!({ "securitySchemes": { "a": { "type": "oauth2", "flows": { "clientCredentials": flow } } } });
    project.write("pets.json", document.to_string());
    project.run("init --openapi pets.json --name p").exits(0).says("at https://pets.example.invalid");
    let lines = r#"oauth.grant = "client_credentials"
oauth.token_url = "https://pets.example.invalid/oauth/token"
oauth.client_id = "${MULLION_APP_P__CLIENT_ID}"
oauth.client_secret = "${MULLION_APP_P__CLIENT_SECRET}"
oauth.resource = ""
oauth.scopes = ["pets"]
"#;
    assert!(project.read("mullion.toml").contains(lines), "{}", project.read("mullion.toml"));
    Ran::of(
        project
            .command("check")
            .env("MULLION_APP_P__CLIENT_ID", "i")
            .env("MULLION_APP_P__CLIENT_SECRET", "s"),
        "",
    )
    .exits(0);
}

#[test]
fn check_says_what_was_left_out() {
    let (project, mut document) = (project(""), pets());
    document["paths"]["/staff"]["get"]["parameters"] = json!([{ "$ref": "#/gone" }]);
    project.write("docs/pets.json", document.to_string());
    project.run("check").exits(0).says("(GET /staff) is left out: the reference `#/gone` cannot be followed");
    project.write("docs/pets.json", "openapi: 3.0.0\npaths: [\n}");
    project.run("check").exits(1).says("pets.json cannot be used").says("line 2, column 8");
}

#[test]
fn operations_are_chosen_by_name_tag_and_method() {
    assert_eq!(
        project("disabled_tags = ['admin']\ndisabled_tools = ['cl*']").tools("local"),
        ["pets_add", "pets_list"]
    );
    assert_eq!(
        project("enabled_tags = ['pets']\nmethods = ['get', 'DELETE']").tools("local"),
        ["pets_clear", "pets_list"]
    );
    assert_eq!(project("enabled_tools = ['staff']").tools("local"), ["pets_staff"]);
}

#[test]
fn a_pin_shows_a_changed_request_and_ignores_another_selection() {
    let project = project("methods = ['GET']");
    project.run("app pin pets").exits(0);
    project.write("mullion.toml", project.read("mullion.toml").replace("methods = ['GET']", ""));
    assert_eq!(project.tools("local").len(), 4);

    project.write("docs/pets.json", pets().to_string().replace("\"/staff\"", "\"/salaries\""));
    project.run("check").exits(1).says(r#"tool "staff" has changed since it was pinned"#);
    project.run("app diff pets").says(r#""path": "/salaries""#);
}

#[test]
fn a_lock_file_stands_in_for_the_document_with_its_methods_and_tags() {
    let project = project("");
    project.run("app pin pets --lock").exits(0);
    project.run("check").exits(0);
    let config = project.read("mullion.toml").replace("docs/pets.json", "missing.json");
    let callable = |before: &str, keys: &str| {
        project.write("mullion.toml", format!("{before}\n{config}{keys}"));
        let report = project.run("access --json").exits(0).json();
        report
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["tool"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(callable("", "methods = ['GET']"), ["pets_list", "pets_staff"]);
    assert_eq!(callable("", "disabled_tags = ['pets']"), ["pets_staff"]);
    assert_eq!(callable("filter.exclude = ['pets']", ""), ["pets_staff"]);
}

/// A project whose API answers every request with `body` and a paging header.
fn project_with_api(keys: &str, body: Value) -> Project {
    let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let project = project(&format!("url = 'http://{}'\n{keys}", listener.local_addr().unwrap()));
    let reply = ([("content-type", "application/json"), ("x-total-count", "5000")], body.to_string());
    RUNTIME.spawn(axum::serve(listener, axum::Router::new().fallback(async move || reply)).into_future());
    project
}

#[test]
fn a_large_reply_is_kept_and_its_paging_headers_still_show() {
    let pets: Value = (0..5000).map(|id| json!({ "id": id, "name": format!("pet {id}") })).collect();
    let project = project_with_api("result_limit = 2000", pets);
    let mut client = project.stdio("--as local", Era::Stateless);
    let first = client.call("pets_list", json!({}))["result"].take();
    let text = first["content"].to_string();
    assert!(text.contains("list of 5000") && text.contains("X-Total-Count: 5000"), "{text}");
    let selection = json!({ "id": first["_meta"]["mullion/result"]["id"], "path": "$[4999].name" });
    assert_eq!(client.call("mullion_result", selection)["result"]["content"][0]["text"], r#""pet 4999""#);
}

#[test]
fn credentials_are_masked_in_the_audit_log() {
    const SHARED: &str = "4xQ9zR7mK2vL8nB3cD6f";
    const OWN: &str = "H1jT5wY0pS8dG2kM7vC4";
    let keys =
        format!("query.api_key = '{SHARED}'\nsecrets.token.header = 'X-Token'\n[audit]\narguments = true");
    let project = project_with_api(&keys, json!([]));
    Ran::of(&mut project.command("secret set pets token --as local"), OWN).exits(0);
    let mut client = project.stdio("--as local", Era::Stateless);
    client.call("pets_list", json!({}));
    client.call("pets_list", json!({ "note": format!("{SHARED} and {OWN}") }));
    let recorded = || project.run("audit --json --kind call").stdout;
    eventually("the call is recorded", || recorded().contains("note"));
    assert!(recorded().contains("[secret] and [secret]"), "{}", recorded());
}

#[test]
fn keys_of_another_kind_of_app_are_refused() {
    project("command = 'x'").run("check").exits(2).says("`command` cannot be set along with `openapi`");
    project("transport = 'sse'").run("check").exits(2).says("not for a REST API");
    let remote = Project::new(&format!("{LOCAL}url = 'https://pets.example.invalid'\nmethods = ['GET']"));
    remote.run("check").exits(2).says("`methods` is for an app with `openapi`");
}

#[test]
fn another_tenant_is_not_served_unasked() {
    let project = project("");
    project
        .write("mullion.toml", project.read("mullion.toml").replace("local = {}", "local.tenant = 'acme'"));
    project.run("check").exits(1).says("tenants");
}
