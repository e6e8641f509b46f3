//! The viewer's upstream connections, and what connects its client.

use askama::Template;
use axum::Form;
use axum::extract::State;
use axum::http::request::Parts;
use axum::response::Redirect;
use mullion::access::Slug;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use url::Url;

use super::{Page, render};
use crate::address::Address;
use crate::problem::Problem;
use crate::viewer::Viewer;
use crate::widgets::pager::Paged;
use crate::{Connection, ConnectionState, Console};

const CONNECTIONS_PER_PAGE: usize = 50;

#[derive(Template)]
#[template(path = "connections.html")]
struct ConnectionsPage {
    viewer: Viewer,
    here: Address,
    connections: Paged<Connection>,
}

#[derive(Template)]
#[template(path = "connect.html")]
struct ConnectPage {
    viewer: Viewer,
    here: Address,
    url: Url,
    snippets: [Snippet; 3],
}

struct Snippet {
    client: &'static str,
    place: &'static str,
    text: String,
}

#[derive(Deserialize)]
pub(super) struct Disconnect {
    app: Slug,
}

pub(super) async fn connections(
    State(console): State<Console>,
    viewer: Viewer,
    here: Address,
) -> Result<Page, Problem> {
    let all = match &console.0.connections {
        Some(connections) => connections.list(&viewer.caller).await.map_err(Problem::unavailable)?,
        None => Vec::new(),
    };
    let connections = Paged::new(all, CONNECTIONS_PER_PAGE, "app", &here, "page");
    render(&ConnectionsPage { viewer, here, connections })
}

pub(super) async fn disconnect(
    State(console): State<Console>,
    viewer: Viewer,
    here: Address,
    Form(Disconnect { app }): Form<Disconnect>,
) -> Result<Redirect, Problem> {
    let connections =
        console.0.connections.as_ref().ok_or_else(|| Problem::not_found("there is no such connection"))?;
    connections.disconnect(&viewer.caller, &app).await.map_err(Problem::unavailable)?;
    Ok(here.redirect())
}

pub(super) async fn connect(
    State(console): State<Console>,
    viewer: Viewer,
    here: Address,
    request: Parts,
) -> Result<Page, Problem> {
    let url = console.url_of("/mcp", &request)?;
    // A user of an issuer signs in from the client, and has no key.
    let key = (!viewer.is_from_issuer).then_some(("Authorization", "Bearer YOUR_KEY"));
    let tenant = viewer.chosen_tenant.as_ref().map(|tenant| ("Mullion-Tenant", tenant.as_str()));
    let snippets = snippets(&url, &key.into_iter().chain(tenant).collect::<Vec<_>>())?;
    render(&ConnectPage { viewer, here, url, snippets })
}

fn snippets(url: &Url, headers: &[(&str, &str)]) -> Result<[Snippet; 3], Problem> {
    let named: Map<String, Value> =
        headers.iter().map(|(name, value)| ((*name).to_owned(), json!(value))).collect();
    let server = match headers {
        [] => json!({ "type": "http", "url": url }),
        _ => json!({ "type": "http", "url": url, "headers": named }),
    };
    let file = |list: &str| format!("{:#}", json!({ list: { "mullion": server } }));
    let lines: Vec<_> = headers.iter().map(|(name, value)| format!("{name}: {value}")).collect();
    let words = ["claude", "mcp", "add", "--transport", "http", "mullion", url.as_str()];
    let options = lines.iter().flat_map(|line| ["--header", line]);
    let command = shlex::try_join(words.into_iter().chain(options)).map_err(Problem::internal)?;
    Ok([
        Snippet { client: "Claude Code", place: "Run it in a terminal", text: command },
        Snippet { client: "Cursor and most others", place: "Add it to mcp.json", text: file("mcpServers") },
        Snippet { client: "VS Code", place: "Add it to .vscode/mcp.json", text: file("servers") },
    ])
}
