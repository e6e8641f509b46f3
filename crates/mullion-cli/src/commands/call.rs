//! `mullion call`.

use mullion::CallResult;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::tools::apps_behind;
use crate::args::Call;
use crate::config::UsedBy;
use crate::failure::{Failure, Outcome};
use crate::gateway::{Program, Start};
use crate::output::{self, say};

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum Block {
    Text { text: String },
    Image { mime_type: String },
    Audio { mime_type: String },
}

#[derive(Serialize)]
struct Refused<E> {
    error: E,
}

pub(crate) fn run(Call { tool, arguments, caller_args }: &Call, program: Program) -> Outcome {
    let arguments = parse(arguments)?;
    let prepared = program.prepare(&caller_args.surface)?;
    prepared.loaded.require(|used_by| *used_by == UsedBy::Notices)?;
    // Under a budget, which tools an app has depends on the other apps.
    let has_budget = caller_args.surface.budget.or(prepared.loaded.config.surface.budget).is_some();
    let searches = tool == "mullion_search";
    let start = match (searches, has_budget) {
        (true, _) => Start::All,
        (false, true) => Start::Apps,
        (false, false) => apps_behind(tool),
    };
    prepared.run(start, async |gateway| {
        let caller = gateway.caller(caller_args, "cli")?;
        if gateway.loaded.config.audit.calls == Some(false) {
            crate::audit::config_record::taken(&gateway.endpoint, &gateway.loaded);
        }
        gateway.wait_for_apps().await;
        if searches && let Some(warning) = gateway.search_warning().await {
            output::tell(format!("warning: {warning}"));
        }
        let outcome = gateway.endpoint.client(caller).call(tool, &arguments).await;
        // A caller is told only that an app is down, and whoever runs this can do something about it.
        let has_succeeded = outcome.as_ref().is_ok_and(|result| !result.is_error());
        if !has_succeeded && !gateway.json {
            gateway.tell_failures();
        }
        match outcome {
            Ok(result) => {
                if gateway.json {
                    output::json(&result)?
                } else {
                    print(&result)?
                }
                if result.is_error() { Err(Failure::Reported) } else { Ok(()) }
            }
            Err(error) if gateway.json => output::json(&Refused { error }).and(Err(Failure::Reported)),
            Err(error) => Err(Failure::failed(error.message)),
        }
    })
}

pub(super) fn parse(given: &str) -> Outcome<Box<RawValue>> {
    let text = if given == "-" { std::io::read_to_string(std::io::stdin())? } else { given.to_owned() };
    let help = r#"help: quote them for the shell, as in '{"path": "notes.txt"}'"#;
    match serde_json::from_str::<Box<RawValue>>(text.trim_start_matches('\u{feff}')) {
        Ok(arguments) if arguments.get().starts_with('{') => Ok(arguments),
        Ok(_) => Err(Failure::usage(format!("the arguments are not a JSON object\n{help}"))),
        Err(error) => Err(Failure::usage(format!("the arguments are not JSON: {error}\n{help}"))),
    }
}

fn print(result: &CallResult) -> Outcome {
    let content: Vec<Box<RawValue>> = result.members().read("content").unwrap_or_default();
    for block in &content {
        match serde_json::from_str(block.get()) {
            Ok(Block::Text { text }) => say(text.strip_suffix('\n').unwrap_or(&text))?,
            Ok(Block::Image { mime_type } | Block::Audio { mime_type }) => {
                say(format!("[{mime_type}: --json shows it]"))?
            }
            Err(_) => output::json(block)?,
        }
    }
    result.structured::<Box<RawValue>>().iter().filter(|_| content.is_empty()).try_for_each(output::json)
}
