//! A REST API as an app: what a call costs, and how long a document takes to load.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Result, ensure};
use axum::Router;
use axum::routing::post;
use mullion::App;
use mullion::access::{Principal, WRITER};
use mullion_openapi::{OpenApi, Outline, Source};
use mullion_upstream::Upstream;
use serde_json::{Map, Value, json};
use tokio::process::Command;

use crate::echo;
use crate::load::{Contender, Pace, median};
use crate::process::Server;
use crate::report::{compare, figure, heading, row};
use crate::servers::mullion::{check_audit, serve, start};
use crate::work::{Ask, Caller, Work, Worker};

const BRIDGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/peers/fast_openapi.py");
/// Operations and megabytes of a document such as Gitea's.
const USUAL: (usize, usize) = (500, 1);

/// The API, which also has the floor's `/mcp` for the raw proxy to pass bytes to.
pub fn api(floor: Router) -> Router {
    floor.route("/echo/{text}", post(async |axum::extract::Path(text): axum::extract::Path<String>| text))
}

/// Mullion in front of it.
pub async fn gateway(document: PathBuf, base: String) -> Result<()> {
    let app =
        App::derived("bench".parse()?).provider(OpenApi::new(Source::File(document), Upstream::url(base)));
    let endpoint = start(echo::settings(app.bind(WRITER, Principal::group("bench")?))?).await?;
    serve(endpoint, Router::new()).await
}

fn work(ask: Ask) -> Work {
    Work::new(ask, [Caller::new("bench", "bench_echo")])
}

async fn start_gateway(document: &Path, api: &Server) -> Result<Server> {
    Server::own(&["mullion-rest", &document.to_string_lossy(), &origin(api)]).await
}

fn origin(api: &Server) -> String {
    format!("http://127.0.0.1:{}", api.port)
}

pub async fn calls(pace: Pace) -> Result<()> {
    let (api, file) = (Server::own(&["rest-api"]).await?, tempfile::NamedTempFile::new()?);
    std::fs::write(&file, document(USUAL.0, USUAL.1).to_string())?;
    let (raw, mullion) =
        (Server::own(&["raw-proxy", &api.url()]).await?, start_gateway(file.path(), &api).await?);
    let has_bridge =
        Command::new("python3").args(["-c", "import fastmcp, httpx2"]).stderr(Stdio::null()).status().await;
    let mut bridge = None;
    if has_bridge.is_ok_and(|status| status.success()) {
        bridge = Some(
            Server::start(Command::new("python3").arg(BRIDGE).arg(file.path()).arg(origin(&api))).await?,
        );
    } else {
        eprintln!("FastMCP is not installed, and is left out.");
    }
    let servers = [
        ("Raw proxy", &raw, Ask::Echo),
        ("Direct request", &api, Ask::Rest),
        ("Mullion", &mullion, Ask::Echo),
    ];
    let servers = servers.into_iter().chain(bridge.iter().map(|server| ("FastMCP", server, Ask::Echo)));
    let contenders: Vec<_> =
        servers.map(|(name, server, ask)| Contender { name, server, work: work(ask) }).collect();
    compare("A call through to a REST API", &contenders, pace).await?;
    check_audit(&mullion).await
}

pub async fn loads(real: &[PathBuf], pace: Pace) -> Result<()> {
    let (api, file) = (Server::own(&["rest-api"]).await?, tempfile::NamedTempFile::new()?);
    let columns = ["", "Operations", "MB", "Tools", "Seconds", "CPU seconds", "Peak MB"];
    heading("From the start until a document's tools have been listed", &columns);
    let sizes = [("Usual", USUAL), ("Ten times that", (USUAL.0 * 10, USUAL.1 * 10)), ("Large", (1500, 15))];
    for (name, (operations, megabytes)) in sizes {
        let (document, mut yaml) = (document(operations, megabytes), String::new());
        write_yaml(&mut yaml, &document, 0)?;
        for (syntax, text) in [("JSON", document.to_string()), ("YAML", yaml)] {
            std::fs::write(&file, &text)?;
            load(&format!("{name}, {syntax}"), file.path(), &api, pace).await?;
        }
    }
    for path in real {
        load(&path.file_name().unwrap_or_default().to_string_lossy(), &path.canonicalize()?, &api, pace)
            .await?;
    }
    Ok(())
}

async fn load(name: &str, document: &Path, api: &Server, pace: Pace) -> Result<()> {
    let operations = Outline::read_file(document).map_err(anyhow::Error::msg)?.operations;
    let (mut tools, mut seconds, mut cpu, mut peaks) = (0, Vec::new(), Vec::new(), Vec::new());
    for _ in 0..pace.turns {
        let began = Instant::now();
        let mullion = start_gateway(document, api).await?;
        tools = Worker::connect(mullion.port, &work(Ask::Echo)).await?.count_tools().await?;
        seconds.push(began.elapsed().as_secs_f64());
        cpu.push(mullion.cpu()?.as_secs_f64());
        peaks.push(mullion.peak_megabytes()?);
        ensure!(tools > 0, "{name} gave no tools");
    }
    let megabytes = document.metadata()?.len() as f64 / 1e6;
    let figures = [operations as f64, megabytes, tools as f64, median(seconds), median(cpu), median(peaks)];
    row(name, figures.map(figure));
    Ok(())
}

/// `echo`, and five operations for each resource. Examples of replies make up the size, as in GitHub's document.
fn document(operations: usize, megabytes: usize) -> Value {
    let text = json!({ "name": "text", "in": "path", "required": true, "schema": { "type": "string" } });
    let replies = json!({ "200": { "description": "The text.", "content": { "text/plain": {} } } });
    let echo = json!({ "post": { "operationId": "echo", "parameters": [text], "responses": replies } });
    let mut document = json!({
        "openapi": "3.0.3",
        "info": { "title": "Bench", "version": "1" },
        "paths": { "/echo/{text}": echo },
        "components": { "schemas": { "Owner": model("owner", None) } },
    });
    for number in 0..operations / 5 {
        add_resource(&mut document, number);
    }
    let field =
        |number| (format!("field_{number}"), json!({ "id": number, "url": "https://example.com/a/page" }));
    let missing = (megabytes * 1_000_000).saturating_sub(document.to_string().len());
    let example: Value = (0..missing / (operations / 5) / 56).map(field).collect();
    for number in 0..operations / 5 {
        document["components"]["schemas"][format!("Thing{number}")]["example"] = example.clone();
    }
    document
}

fn add_resource(document: &mut Value, number: usize) {
    let (name, noun) = (format!("Thing{number}"), format!("thing {number}"));
    let content =
        json!({ "application/json": { "schema": { "$ref": format!("#/components/schemas/{name}") } } });
    let parameter = |name: &str, place: &str| {
        let description = format!("The {name} of the {noun}. Letter case is ignored.");
        json!({ "name": name, "in": place, "required": place == "path", "description": description, "schema": { "type": "string" } })
    };
    let (all, one) = (format!("/things{number}"), format!("/things{number}/{{id}}"));
    let id = || vec![parameter("id", "path")];
    for (path, method, verb, parameters) in [
        (&all, "get", "list", ["state", "sort", "page", "limit"].map(|name| parameter(name, "query")).into()),
        (&all, "post", "create", Vec::new()),
        (&one, "get", "get", id()),
        (&one, "put", "update", id()),
        (&one, "delete", "delete", id()),
    ] {
        let operation = &mut document["paths"][path][method];
        *operation = json!({
            "operationId": format!("{verb}{name}"),
            "tags": [format!("area{}", number / 10)],
            "description": format!("Use this to {verb} a {noun}. It takes a token with the right scope, and counts towards the rate limit."),
            "parameters": parameters,
            "responses": { "200": { "description": "It worked.", "content": content }, "404": { "description": "There is none." } },
        });
        if matches!(method, "post" | "put") {
            operation["requestBody"] = json!({ "required": true, "content": content });
        }
    }
    document["components"]["schemas"][&name] = model(&noun, Some("Owner"));
}

fn model(noun: &str, owner: Option<&str>) -> Value {
    let kinds = ["string", "integer", "boolean"].into_iter().cycle().take(12).enumerate();
    let property = |(index, kind)| {
        let schema = json!({ "type": kind, "nullable": index > 8, "description": format!("Detail {index} of the {noun}.") });
        (format!("detail_{index}"), schema)
    };
    let mut properties: Map<_, _> = kinds.map(property).collect();
    properties.extend(
        owner.map(|name| ("owner".to_owned(), json!({ "$ref": format!("#/components/schemas/{name}") }))),
    );
    json!({ "type": "object", "required": ["detail_0"], "properties": properties })
}

/// In the block style that people write.
fn write_yaml(text: &mut String, value: &Value, depth: usize) -> std::fmt::Result {
    let children: Vec<_> = match value {
        Value::Object(members) => members.iter().map(|(key, child)| (format!("{key}:"), child)).collect(),
        Value::Array(items) => items.iter().map(|child| ("-".to_owned(), child)).collect(),
        _ => Vec::new(),
    };
    if children.is_empty() {
        return write!(text, " {value}");
    }
    children.into_iter().try_for_each(|(mark, child)| {
        write!(text, "\n{:depth$}{mark}", "")?;
        write_yaml(text, child, depth + 1)
    })
}
