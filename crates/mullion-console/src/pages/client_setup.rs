//! What to give an MCP client so that it connects.

use askama::Template;
use axum::extract::State;
use axum::http::request::Parts;
use serde_json::{Map, Value, json};
use url::Url;

use super::{Page, render};
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::state::SharedState;
use crate::viewer::Viewer;

#[derive(Template)]
#[template(path = "client_setup.html")]
struct ClientSetupPage {
    viewer: Viewer,
    here: PageUrl,
    url: Url,
    client_signs_in: bool,
    snippets: [Snippet; 3],
}

struct Snippet {
    client: &'static str,
    place: &'static str,
    text: String,
}

pub(super) async fn show(
    State(state): State<SharedState>,
    viewer: Viewer,
    here: PageUrl,
    request: Parts,
) -> Result<Page, Problem> {
    let url = state.url_of("/mcp", &request)?;
    let client_signs_in = viewer.is_from_issuer || state.signs_clients_in();
    let key = (!client_signs_in).then_some(("Authorization", "Bearer YOUR_KEY"));
    let tenant = viewer.chosen_tenant.as_ref().map(|tenant| ("Mullion-Tenant", tenant.as_str()));
    let snippets = snippets(&url, &key.into_iter().chain(tenant).collect::<Vec<_>>())?;
    render(&ClientSetupPage { viewer, here, url, client_signs_in, snippets })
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
