//! Documents as people save them, and the tools that they give.

use http::Method;
use mullion::surface::Form;
use mullion_openapi::{OpenApi, Outline, Place, Selection, Source};
use serde_json::{Value, json};

use crate::support::*;

const YAML: &str = "# Pets
swagger: 2.0
info: {title: Pets, version: 1.0}
x-shared:
  limit: &limit {name: limit, in: query, type: integer}
paths:
  /pets/{id}:
    GET:
      parameters:
        - <<: *limit
          required: true
        - {name: y, in: query, type: string, enum: [yes, no, 007, 1.5]}
      responses:
        200: {description: Fine}
        200: {description: Twice}
        null: ~
";

async fn of_files(files: &[(&str, &[u8])]) -> (Gateway, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    let source = Source::File(folder.path().join(files[0].0));
    (Gateway::with(|mock| OpenApi::new(source, mock.upstream())).await, folder)
}

#[tokio::test]
async fn yaml_is_read_however_it_was_saved() {
    let windows = format!("\u{feff}{}", YAML.replace('\n', "\r\n"));
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [YAML.as_bytes(), windows.as_bytes(), &wide] {
        let (gateway, _folder) = of_files(&[("api.yaml", bytes)]).await;
        let choices = json!({ "type": "string", "enum": ["yes", "no", "007", "1.5"] });
        let properties = json!({ "id": { "type": "string" }, "limit": { "type": "integer" }, "y": choices });
        let schema = json!({ "type": "object", "properties": properties, "required": ["id", "limit"] });
        assert_eq!(gateway.tool("get_pets_id").await["inputSchema"], schema);
    }
    let hand_written =
        "\u{feff}// Pets\n{/* é */\"openapi\": \"3.1.0\", \"paths\": {\"/a\": {\"get\": {}},}}";
    assert_eq!(Gateway::of(hand_written).await.actions(), ["get_a"]);
}

#[tokio::test]
async fn a_document_that_cannot_be_used_says_where() {
    for (text, why) in [
        ("{\"openapi\": \"3.0.0\",\n\"paths\": {]}", "line 2 column"),
        ("openapi: 3.0.0\npaths:\n  /a: [\n  b: }", "line 3"),
        ("<html>Sign in</html>", "a web page"),
        ("name: Pets", "neither `openapi` nor `swagger`"),
        ("swagger: '1.2'", "its version is none of"),
        ("openapi: 3.0.0", "it has no operation"),
        (&"[".repeat(10_000), "line 1"),
    ] {
        assert_has(Gateway::of(text).await.failure(), why);
    }
}

#[tokio::test]
async fn what_expands_without_bound_is_refused() {
    let levels =
        (1..30).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)));
    let aliases = format!("openapi: 3.0.0\na0: &a0 x\n{}", levels.collect::<String>());
    assert_has(Gateway::of(aliases).await.failure(), "cannot be used");

    let level = |at: usize| {
        (format!("s{at}"), json!({ "allOf": vec![json!({ "$ref": format!("#/x/s{}", at + 1) }); 9] }))
    };
    let body =
        |reference| json!({ "requestBody": { "content": { "*/*": { "schema": { "$ref": reference } } } } });
    let mut references = document(json!({
        "/a": { "get": {}, "post": body("#/x/s0"), "put": { "parameters": [{ "$ref": "#/y" }] } },
    }));
    (references["x"], references["y"]) = ((0..30).map(level).collect(), json!({ "$ref": "#/y" }));
    references["x"]["s30"] = json!({});
    let gateway = Gateway::of(references).await;
    assert_eq!((gateway.actions(), gateway.status().warnings.len()), (vec!["get_a".to_owned()], 2));

    let long = format!("openapi: 3.0.0\na: &a {}\nb: [{}]", "x".repeat(1 << 16), "*a,".repeat(1 << 16));
    assert_has(Gateway::of(long).await.failure(), "line 3");
    let through_itself = document(json!({ "$ref": "#/paths/a/a/a/a" }));
    assert_has(Gateway::of(through_itself).await.failure(), "cannot be followed");

    let mut repeated = document((0..200).map(|at| (format!("/{at}"), json!({ "$ref": "#/x" }))).collect());
    repeated["x"] = json!({ "get": { "summary": "x".repeat(1 << 20) } });
    assert_has(Gateway::of(repeated).await.failure(), "its references expand to more than");
}

#[tokio::test]
async fn one_unusable_operation_costs_only_itself() {
    let other = Mock::start();
    let with = |reference: &str| json!({ "parameters": [{ "name": "q", "in": "query", "schema": { "$ref": reference } }] });
    let gateway = Gateway::of(document(json!({
        "/a": { "get": {}, "put": with("#/nowhere"), "post": with(&format!("{}/s.json", other.origin)) },
        "/../admin": { "get": {} },
    })))
    .await;
    assert_eq!(gateway.actions(), ["get_a"]);
    let warnings = gateway.status().warnings;
    assert_has(
        &warnings[0],
        r#"tool "put_a" (PUT /a) is left out: the reference `#/nowhere` cannot be followed"#,
    );
    assert_has(&warnings[1], "only a local document can refer to other files");
    assert_has(&warnings[2], "would lead out of the API's URL");
    assert!(other.seen.lock().is_empty());
}

#[tokio::test]
async fn files_beside_a_document_are_followed_and_no_others() {
    let root = "openapi: 3.0.0
paths:
  /a: {$ref: paths/a.yaml}
  /outside: {$ref: ../outside.yaml}
  /remote: {$ref: 'https://example.invalid/a.yaml'}
  /variables: {$ref: mullion.env}
components: {schemas: {Id: {type: integer}}}";
    let path = "post: {operationId: op, requestBody: {content: {'*/*': {schema: {$ref: '../my%20models.json#/Pet'}}}}}";
    let models = r##"{"Pet": {"properties": {"id": {"$ref": "#/Id"}}}, "Id": {"$ref": "api.yaml#/components/schemas/Id"}}"##;
    let files = [("api/api.yaml", root), ("api/paths/a.yaml", path), ("api/my models.json", models)];
    let files = files.into_iter().chain([("outside.yaml", "get: {}"), ("api/mullion.env", "get: {}")]);
    let (gateway, _folder) =
        of_files(&files.map(|(name, text)| (name, text.as_bytes())).collect::<Vec<_>>()).await;
    assert_eq!(gateway.actions(), ["op"]);
    gateway.sent(json!({ "body": { "id": 1 } })).await;
    gateway.refused(json!({ "body": { "id": [] } })).await;
    for (warning, why) in gateway.status().warnings.iter().zip([
        "outside the document's folder",
        "remote references",
        "only .json",
    ]) {
        assert_has(warning, why);
    }
}

#[tokio::test]
async fn a_reference_may_stand_for_any_map_or_list() {
    let root = "openapi: 3.0.0\npaths: {$ref: paths.yaml}\ncomponents: {schemas: {$ref: schemas.yaml}}";
    let paths = "/a:
  post:
    operationId: op
    parameters: {$ref: 'schemas.yaml#/parameters'}
    requestBody: {content: {'*/*': {schema: {$ref: 'api.yaml#/components/schemas/Pet'}}}}";
    let schemas = "parameters: [{name: q, in: query}]
fields: {id: {type: integer}}
Pet: {properties: {$ref: '#/fields'}}";
    let files = [("api.yaml", root), ("paths.yaml", paths), ("schemas.yaml", schemas)];
    let (gateway, _folder) = of_files(&files.map(|(name, text)| (name, text.as_bytes()))).await;
    assert_eq!(gateway.sent(json!({ "q": 1, "body": { "id": 1 } })).await.target(), "/a?q=1");
    assert_has(gateway.refused(json!({ "body": { "id": [] } })).await, "`body.id`");
}

fn forge() -> Value {
    let operation = |id: &str, tags: &[&str]| json!({ "operationId": id, "tags": tags });
    let mut forge = document(json!({
        "/issues": { "get": operation("list", &["Issues"]), "post": operation("open", &["Issues", "beta"]), "head": {} },
        "/users": { "get": operation("list", &["admin"]), "put": operation("set", &["admin"]), "delete": operation("drop", &["admin"]) },
    }));
    forge["tags"] = json!([{ "name": "Issues", "description": "Bugs and ideas.\n\nMuch more." }]);
    forge
}

#[tokio::test]
async fn names_groups_and_hints_come_from_the_operations() {
    let gateway = Gateway::of(forge()).await;
    assert_eq!(gateway.actions(), ["list", "open", "head_issues", "list_2", "set", "drop"]);
    gateway.call("list_2", json!({})).await;
    assert_eq!(gateway.mock.last().target(), "/users");

    let hints: Vec<_> =
        gateway.tools("ann", Form::Flat).await.into_iter().map(|tool| tool["annotations"].clone()).collect();
    let [read, put, delete] =
        ["readOnlyHint", "idempotentHint", "destructiveHint"].map(|hint| json!({ hint: true }));
    assert_eq!(hints, [read.clone(), Value::Null, read.clone(), read, put, delete]);
    assert_eq!(gateway.tools("reader", Form::Flat).await.len(), 3);

    let groups = gateway.tools("ann", Form::Authored).await;
    let mut names: Vec<_> = groups.iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    assert!(groups[0]["description"].as_str().unwrap().starts_with("Bugs and ideas.\n"));
    names.sort_unstable();
    assert_eq!(names, ["api_Issues", "api_admin", "api_head_issues"]);
}

#[tokio::test]
async fn operations_are_chosen_by_tag_method_and_name() {
    let chosen = async |enabled: &[&str], disabled: &[&str], methods: &[Method]| {
        let (mut selection, owned) =
            (Selection::default(), |tags: &[&str]| tags.iter().map(|tag| (*tag).to_owned()).collect());
        selection.enabled_tags = (!enabled.is_empty()).then(|| owned(enabled));
        selection.disabled_tags = owned(disabled);
        selection.methods = (!methods.is_empty()).then(|| methods.to_vec());
        let upstream = |mock: &Mock| mock.upstream().deny_tools(["dr*".parse().unwrap()]);
        Gateway::with(|mock| OpenApi::new(text_source(forge()), upstream(mock)).select(selection)).await
    };
    assert_eq!(chosen(&["issues"], &["beta"], &[]).await.actions(), ["list"]);
    assert_eq!(chosen(&[], &[], &[Method::PUT, Method::DELETE]).await.actions(), ["set"]);
    assert_has(chosen(&[], &["admins"], &[]).await.failure(), "did you mean `admin`?");
}

#[tokio::test]
async fn an_outline_has_the_server_and_few_credentials() {
    let mut document = document(json!({
        "/a": { "get": {}, "put": { "security": [{ "basic": [], "sign": [] }] }, "post": { "security": [] } },
    }));
    document["servers"] =
        json!([{ "url": "https://{region}.example.com/v1", "variables": { "region": { "default": "eu" } } }]);
    document["security"] = json!([{ "key": [] }, { "basic": [] }, { "token": [] }, {}]);
    document["components"] = json!({ "securitySchemes": {
        "key": { "type": "apiKey", "in": "query", "name": "key" },
        "basic": { "type": "http", "scheme": "basic" },
        "token": { "type": "oauth2" },
        "sign": { "type": "apiKey", "in": "cookie", "name": "sig" },
    } });
    let outline = Outline::read(&text_source(document)).await.unwrap();
    assert_eq!((outline.operations, outline.server_url.unwrap().as_str()), (3, "https://eu.example.com/v1"));
    let credentials: Vec<_> =
        outline.credentials.iter().map(|it| (it.place, &*it.name, &*it.prefix)).collect();
    assert_eq!(credentials, [(Place::Header, "Authorization", "Bearer "), (Place::Cookie, "sig", "")]);
}

#[tokio::test]
async fn what_restricts_an_id_covers_each_operation_that_has_it() {
    let gateway = Gateway::with(|mock| {
        OpenApi::new(text_source(forge()), mock.upstream().deny_tools(["list".parse().unwrap()]))
    });
    assert_eq!(gateway.await.actions(), ["open", "head_issues", "set", "drop"]);
    let gateway = Gateway::with(|mock| {
        OpenApi::new(text_source(forge()), mock.upstream().allow_tools(["list".parse().unwrap()]))
    });
    assert_eq!(gateway.await.actions(), ["list"]);
}

#[tokio::test]
async fn what_an_edit_leaves_out_is_withheld_even_if_the_edit_fails() {
    let gateway = Gateway::of(forge()).await;
    let mut selection = Selection::default();
    (selection.methods, selection.disabled_tags) = (Some(vec![http::Method::GET]), vec!["issues".into()]);
    let edited = OpenApi::new(text_source("no document"), gateway.mock.upstream()).select(selection);
    gateway.endpoint.reconfigure(settings(edited)).await;
    assert_eq!(gateway.actions(), ["list_2"]);
    eventually("the failure", async || gateway.status().failed_edit.is_some()).await;
    assert_eq!(gateway.actions(), ["list_2"]);
}
