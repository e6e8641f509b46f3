//! `mullion status`.

use crate::args::GlobalArgs;
use crate::failure::{Failure, Outcome};
use crate::loader::ConfigLoader;
use crate::output::{self, Table, say};
use crate::status::{ServerStatus, socket};

/// It does not load the config, which may be just what is wrong.
pub(crate) fn run(global: &GlobalArgs) -> Outcome {
    let loader = ConfigLoader::of(global);
    let path = loader.path();
    std::fs::metadata(path)
        .map_err(|error| Failure::usage(format!("cannot read {}: {error}", path.display())))?;
    let servers = socket::ask(path, None)?;
    if global.json {
        output::json(&servers)?;
    } else {
        servers.iter().enumerate().try_for_each(|(index, server)| print(server, index > 0))?;
    }
    if servers.is_empty() {
        return Err(Failure::failed(format!(
            "no server is running {} on this machine\nhelp: start one with `mullion serve`, or try the config with `mullion check`",
            path.display()
        )));
    }
    if servers.iter().all(|server| server.problems.is_empty()) { Ok(()) } else { Err(Failure::Reported) }
}

fn print(server: &ServerStatus, is_set_apart: bool) -> Outcome {
    let ServerStatus { url, pid, version, started, ready, problems, apps, .. } = server;
    let (gap, started) = (if is_set_apart { "\n" } else { "" }, output::time(*started));
    let state = if *ready { "ready" } else { "not ready" };
    say(format!("{gap}{url} is {state} (process {pid}, version {version}, since {started} UTC).\n"))?;
    let mut table = Table::new(["APP", "STATE", ">ACTIONS", ">RESTARTS"]);
    for app in apps {
        table.row([
            app.slug.to_string(),
            super::app::state(app),
            super::app::actions(app),
            app.restarts.to_string(),
        ]);
    }
    table.say_or("It has no apps.")?;
    problems.iter().try_for_each(|problem| say(format!("\nattention: {problem}")))?;
    if problems.is_empty() { say("\nNothing needs attention.") } else { Ok(()) }
}
