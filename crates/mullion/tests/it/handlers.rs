//! What a new author tries first.

use std::process::Command;
use std::sync::Arc;

use mullion::access::Principal;
use mullion::guard::{Condition, IdentityPart};
use mullion::*;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::support::*;

#[derive(Deserialize, JsonSchema)]
struct Note {
    owner: String,
    path: String,
}

#[derive(Deserialize, JsonSchema)]
struct Page {
    number: u32,
    title: Option<String>,
}

async fn serving(part: impl Part) -> Client {
    Registry::new().merge(part).unwrap().client().await.unwrap()
}

/// The test runs itself as a child, which has no subscriber, and reads that one's standard error.
#[tokio::test]
async fn with_no_set_up_the_cause_of_a_failure_reaches_standard_error() {
    const CHILD: &str = "MULLION_TEST_IS_CHILD";
    if std::env::var_os(CHILD).is_some() {
        let fail = action("save").handle(async || Err::<(), _>(std::io::Error::other("the disk\nis full")));
        assert!(!serving(fail).await.call("save", &json!({})).await.unwrap().text().contains("disk"));
        let broken = Registry::new().merge(query("count").handle(async |_: State<u32>| ())).unwrap();
        let app = App::derived("notes".parse().unwrap()).provider(broken);
        return Endpoint::start(Settings::new().app(app)).await.unwrap().ready().await;
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child.args(["with_no_set_up_the_cause", "--nocapture"]).env(CHILD, "1").output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{log}");
    assert!(
        log.contains(r#"error: a handler failed name="save" user="local" error="the disk\nis full""#),
        "{log}"
    );
    assert!(log.contains("the app offers nothing") && log.contains("State<u32>"), "{log}");
}

async fn server_info(registry: Registry) -> Value {
    let ((mut input, reader), (writer, output)) = (tokio::io::duplex(4096), tokio::io::duplex(4096));
    let client = Endpoint::start(Settings::alone(registry)).await.unwrap().client(Caller::default());
    tokio::spawn(async move { client.serve_lines(reader, writer).await });
    let params = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "a", "version": "1" } });
    let hello = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params });
    input.write_all(format!("{hello}\n").as_bytes()).await.unwrap();
    let reply = BufReader::new(output).lines().next_line().await.unwrap().unwrap();
    serde_json::from_str::<Value>(&reply).unwrap()["result"]["serverInfo"].take()
}

#[tokio::test]
async fn a_server_has_its_authors_name_or_else_its_programs() {
    let named = Registry::new().name("todo", "1.2.0").merge(Registry::new().name("part", "9")).unwrap();
    assert_eq!(server_info(named).await, json!({ "name": "todo", "version": "1.2.0" }));
    let program = std::env::current_exe().unwrap();
    assert_eq!(server_info(Registry::new()).await["name"], program.file_stem().unwrap().to_str().unwrap());
}

#[tokio::test]
async fn async_closures_can_hold_values() {
    let (greeting, suffix) = ("Hello".to_owned(), "!".to_owned());
    let greet = query("greet").handle(async move |page: Page| format!("{greeting} {}", page.number));
    let shouting =
        router("loud").add(greet).middleware(async move |_, next| Ok(next.run().await?.and(suffix.clone())));
    let client = serving(shouting).await;
    for number in [1, 2] {
        assert_eq!(
            call(&client, "loud_greet", json!({ "number": number })).await,
            format!("Hello {number}\n!")
        );
    }
}

#[tokio::test]
async fn state_is_found_with_or_without_its_arc() {
    let (shared, seen) = (Arc::new("shared".to_owned()), std::sync::mpsc::channel());
    let sender = seen.0;
    let read = query("read").handle(async move |text: State<String>, number: State<Arc<u32>>| {
        sender.send(text.0).unwrap();
        number.to_string()
    });
    let registry = Registry::new().state(shared.clone()).state(7_u32).merge(read).unwrap();
    assert_eq!(call(&registry.clone().client().await.unwrap(), "read", json!({})).await, "7");
    assert!(Arc::ptr_eq(&seen.1.recv().unwrap(), &shared));

    let lacking = registry.merge(query("other").handle(async |_: State<u64>| ())).unwrap();
    let error = lacking.client().await.err().unwrap().to_string();
    assert!(error.contains("`State<u64>`") && error.contains("`u32`"), "{error}");
}

#[tokio::test]
async fn debug_shows_nothing_of_a_key() {
    let user = User::new(Principal::user("ada").unwrap()).key_sha256([171; 32]);
    let claims = json!({ "email": "secret" }).as_object().unwrap().clone();
    let caller = Caller::new(Principal::user("ada").unwrap()).with_claims(claims);
    assert_eq!(format!("{caller:?}"), r#"Caller { user: "ada", tenant: "default", groups: [], .. }"#);
    let verified = Verified::new(caller, std::time::SystemTime::now()).given_for_key([171; 32]);
    let shown = format!("{user:?} {verified:?} {:?}", store::Digest([171; 32]));
    assert!(shown.contains("ada") && !shown.contains("171") && !shown.contains("abab"), "{shown}");
}

#[tokio::test]
async fn an_authors_guard_is_shown_and_holds() {
    let save = || action("save").guard("owner", Condition::from_caller(IdentityPart::User));
    let handler = async |note: Note| format!("{} {}", note.owner, note.path);
    let client =
        serving(save().guard("path", Condition::new().under(["/srv".parse().unwrap()])).handle(handler))
            .await;
    let schema = tools(&client).await[0]["inputSchema"].to_string();
    assert!(schema.contains("/srv") && !schema.contains("owner"), "{schema}");
    assert_eq!(call(&client, "save", json!({ "path": "/srv/a" })).await, "local /srv/a");
    for refused in [json!({ "path": "/srv/../etc" }), json!({ "path": "/srv/a", "owner": "root" })] {
        assert!(client.call("save", &refused).await.unwrap().is_error(), "{refused}");
    }

    let misspelt = Registry::new().merge(save().guard("paht", Condition::fixed("a")).handle(handler));
    let error = misspelt.err().unwrap().to_string();
    assert!(error.contains("no argument `paht`") && error.contains("`path`"), "{error}");
}

#[tokio::test]
async fn only_a_yes_confirms() {
    let ask = async |context: Context| context.confirm("Sure?").map(|yes| yes.to_string());
    let client = serving(action("ask").handle(ask)).await;
    let accept = |yes| Elicited::Accept(json!({ "confirm": yes }));
    for (answer, expected) in [
        (accept(true), "true"),
        (accept(false), "false"),
        (Elicited::Decline, "false"),
        (Elicited::Cancel, "false"),
    ] {
        assert_eq!(
            call(&client.clone().answering(move |_| answer.clone()), "ask", json!({})).await,
            expected
        );
    }
}

#[tokio::test]
async fn prompts_and_templates_take_numbers() {
    let show = async |page: Page| format!("{} {:?}", page.number + 1, page.title);
    let registry = Registry::new().merge(prompt("show").handle(show)).unwrap();
    let client = serving(registry.merge(resource("book://{number}", "page").handle(show)).unwrap()).await;
    assert_eq!(client.read("book://7").await.unwrap(), "8 None");
    assert_eq!(
        client.prompt("show", &json!({ "number": "7", "title": "1" })).await.unwrap(),
        r#"8 Some("1")"#
    );
    assert!(client.read("book://seven").await.unwrap_err().message.contains("number"));
}

#[test]
fn an_input_that_is_no_struct_says_so() {
    let error = Registry::new().merge(query("greet").handle(async |name: String| name)).err().unwrap();
    assert!(error.to_string().contains("must be a struct"), "{error}");
}

/// The samples are compiled with this crate's dependencies, which are more than a reader has.
#[test]
fn the_readmes_dependencies_are_enough_for_the_authoring_page() {
    let lines = include_str!("../../../../README.md").split('`').filter(|text| text.starts_with("cargo add"));
    let added: Vec<_> = lines.flat_map(|line| line.split([' ', '/'])).collect();
    let own = include_str!("../../Cargo.toml").lines().filter_map(|line| line.split([' ', '.']).next());
    let own: Vec<_> = own.filter(|name| !name.is_empty()).map(|name| name.replace('-', "_")).collect();
    let samples =
        include_str!("../../../../docs/authoring.md").split("```").filter(|it| it.starts_with("rust"));
    let examples = [
        include_str!("../../examples/hello.rs"),
        include_str!("../../examples/nested.rs"),
        include_str!("../../examples/file_per_action/main.rs"),
        include_str!("../../examples/step.rs"),
    ];
    for code in samples.chain(examples) {
        let paths = code.split(|it: char| !it.is_alphanumeric() && !"_:".contains(it));
        for (root, _) in paths.filter_map(|path| path.split_once("::")) {
            let is_reexported = code.contains(&format!("use mullion::{root}::{{self"));
            assert!(added.contains(&root) || is_reexported || !own.iter().any(|it| it == root), "{root}");
        }
    }
}
