//! `mullion tools` and `mullion explain`.

use mullion::ListedTool;
use mullion::access::Slug;
use mullion::surface::{parse_name, prompt_tokens};
use serde::{Deserialize, Serialize};

use crate::args::{Explain, Viewer};
use crate::failure::{Failure, Outcome};
use crate::gateway::{Program, Start};
use crate::output::{self, Table, count, one_line, say};

const DESCRIPTION_WIDTH: usize = 72;

/// The result of `tools/list`.
#[derive(Serialize)]
struct List<'a> {
    tools: &'a [ListedTool],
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

pub(crate) fn list(viewer: &Viewer, program: Program) -> Outcome {
    program.prepare(viewer.shape)?.run(Start::Apps, async |gateway| {
        let caller = gateway.caller(viewer, "cli")?;
        gateway.settle().await;
        gateway.tell_failures();
        let tools = gateway.endpoint.client(caller.clone()).tools().await?;
        if gateway.json {
            return output::json(&List { tools: &tools });
        }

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
        let tokens = count(prompt_tokens(tools.iter().map(|tool| &*tool.definition)), "token");
        say(format!("{table}\n\n{} has {}, which cost {tokens}.", caller.user(), count(tools.len(), "tool")))
    })
}

pub(crate) fn explain(Explain { tool, viewer }: &Explain, program: Program) -> Outcome {
    program.prepare(viewer.shape)?.run(apps_behind(tool), async |gateway| {
        let caller = gateway.caller(viewer, "cli")?;
        gateway.settle().await;
        let explanation = gateway.endpoint.explain(&caller, tool)?;
        output::report(gateway.json, &explanation, &explanation)?;
        if explanation.offered { Ok(()) } else { Err(Failure::Reported) }
    })
}

/// The apps that must run for a tool to be known: its own, or all for a built-in.
pub(super) fn apps_behind(tool: &str) -> Start {
    match parse_name(tool).0 {
        "mullion" => Start::Apps,
        slug => slug.parse::<Slug>().map_or(Start::None, Start::One),
    }
}
