//! `mullion tools` and `mullion explain`.

use mullion::Client;
use mullion::access::Slug;
use mullion::surface::parse_name;
use mullion::wire::{self, Json, Object, Revision, RpcError};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::args::{CallerArgs, Explain};
use crate::failure::{Failure, Outcome};
use crate::gateway::{Program, Start};
use crate::output::{self, Table, count, one_line, say};

const DESCRIPTION_WIDTH: usize = 72;

/// The result of `tools/list`.
#[derive(Serialize)]
struct List {
    tools: Vec<Json>,
    #[serde(flatten)]
    rest: Object,
}

#[derive(Deserialize)]
struct Response {
    #[serde(default)]
    result: Object,
    error: Option<RpcError>,
}

/// What the table shows of a definition.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Summary {
    name: String,
    description: String,
    annotations: Hints,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Hints {
    read_only_hint: Option<bool>,
    destructive_hint: Option<bool>,
}

pub(crate) fn list(caller_args: &CallerArgs, program: Program) -> Outcome {
    program.prepare(&caller_args.surface)?.run(Start::Apps, async |gateway| {
        let caller = gateway.caller(caller_args, "cli")?;
        gateway.wait_for_apps().await;
        gateway.tell_failures();
        let client = gateway.endpoint.client(caller.clone());
        if gateway.json {
            return output::json(&as_sent(&client).await?);
        }

        let tools = client.tools().await?;
        let mut table = Table::new(["TOOL", "HINT", "DESCRIPTION"]);
        for tool in &tools {
            let Summary { name, description, annotations } = serde_json::from_str(tool.definition.get())?;
            let hint = match (annotations.read_only_hint, annotations.destructive_hint) {
                (Some(true), _) => "read-only",
                (_, Some(true)) => "destructive",
                _ => "",
            };
            table.row([name, hint.to_owned(), one_line(&description, DESCRIPTION_WIDTH)]);
        }
        let tokens =
            count(client.listing().await?.tokens(), "token") + &output::under_budget(client.budget());
        let content =
            content_table(&client).await?.map(|content| format!("{content}\n\n")).unwrap_or_default();
        say(format!(
            "{table}\n\n{content}{} has {}, which cost {tokens}.",
            caller.user(),
            count(tools.len(), "tool")
        ))
    })
}

/// Asks over the wire, so that the result is what a client of the latest revision gets.
async fn as_sent(client: &Client) -> Outcome<List> {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": Revision::LATEST.as_str(),
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": { "_meta": meta } });
    let mut sent = Vec::new();
    client.serve_lines(format!("{request}\n").as_bytes(), &mut sent).await?;
    let Response { mut result, error } = serde_json::from_slice(&sent)?;
    error.map_or(Ok(()), Err)?;
    let tools = result.remove("tools").ok_or_else(|| Failure::failed("the result has no tools"))?;
    Ok(List { tools: serde_json::from_str(tools.get())?, rest: result })
}

/// The caller's prompts, resources and templates, if it has any.
async fn content_table(client: &Client) -> Outcome<Option<Table>> {
    let (mut table, mut is_empty) = (Table::new(["ALSO", "NAME", "DESCRIPTION"]), true);
    let lists = [
        ("prompt", wire::List::Prompts, "name"),
        ("resource", wire::List::Resources, "uri"),
        ("template", wire::List::Templates, "uriTemplate"),
    ];
    for (kind, list, key) in lists {
        for entry in client.list(list).await? {
            let entry = Object::parse(&entry)?;
            let text = |key| entry.read::<String>(key).unwrap_or_default();
            table.row([kind.to_owned(), text(key), one_line(&text("description"), DESCRIPTION_WIDTH)]);
            is_empty = false;
        }
    }
    Ok((!is_empty).then_some(table))
}

pub(crate) fn explain(Explain { tool, arguments, caller_args }: &Explain, program: Program) -> Outcome {
    let arguments = arguments.as_deref().map(super::call::parse).transpose()?;
    // A URI does not say whose it is.
    let start = if tool.contains(':') { Start::Apps } else { apps_behind(tool) };
    program.prepare(&caller_args.surface)?.run(start, async |gateway| {
        let caller = gateway.caller(caller_args, "cli")?;
        gateway.wait_for_apps().await;
        let is_yes = if arguments.is_some() {
            let explanation = gateway.endpoint.explain_call(&caller, tool, arguments).await?;
            output::report(gateway.json, &explanation, &explanation).map(|()| explanation.would_run())?
        } else {
            let explanation = gateway.endpoint.explain(&caller, tool)?;
            output::report(gateway.json, &explanation, &explanation).map(|()| explanation.offered)?
        };
        if is_yes { Ok(()) } else { Err(Failure::Reported) }
    })
}

/// The apps that must run for a tool to be known: its own, or all for a built-in.
pub(super) fn apps_behind(tool: &str) -> Start {
    match parse_name(tool).0 {
        "mullion" => Start::Apps,
        slug => slug.parse::<Slug>().map_or(Start::None, Start::One),
    }
}
