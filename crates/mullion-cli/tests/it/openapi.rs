//! A REST API in the config: `init`, `check` and pins.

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
    project.run("init --openapi pets.json").exits(0).says("4 operations").says("PET_STORE_TOKEN");
    let table = r#"[apps.pet-store]
openapi = "pets.json"
url = "https://pets.example.invalid/v1"
headers.Authorization = "Bearer ${PET_STORE_TOKEN}"
query."api key" = "${PET_STORE_API_KEY}"
"#;
    assert!(project.read("mullion.toml").contains(table), "{}", project.read("mullion.toml"));
    Ran::of(project.command("check").env("PET_STORE_TOKEN", "t").env("PET_STORE_API_KEY", "k"), "").exits(0);

    project.run("init --openapi pets.json --name other").exits(1).says("[apps.other]");
    project.run("init --openapi pets.json -c pets.json --force").exits(2);
    project.write("bare.yaml", "swagger: 2.0\nbasePath: /api/v2/\npaths: {}");
    project.run("init --openapi bare.yaml --force").exits(0);
    assert!(project.read("mullion.toml").contains(r#"url = "${API_URL}/api/v2""#));
}

#[test]
fn check_says_what_was_left_out() {
    let (project, mut document) = (project(""), pets());
    document["paths"]["/staff"]["get"]["parameters"] = json!([{ "$ref": "#/gone" }]);
    project.write("docs/pets.json", document.to_string());
    project.run("check").exits(0).says("(GET /staff) is left out: the reference `#/gone` cannot be followed");
    project.write("docs/pets.json", "openapi: 3.0.0\npaths: [\n}");
    project.run("check").exits(1).says("pets.json cannot be used").says("line 3");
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
