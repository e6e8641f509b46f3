//! `mullion init`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;

use serde::Serialize;

use crate::args::{GlobalArgs, Init};
use crate::config::BuiltInApps;
use crate::config::template::process_environment;
use crate::failure::{Failure, Outcome};
use crate::lists::{LOCAL_USER, Needed};
use crate::loader::read_list;
use crate::output::{self, count, listed, say};

#[derive(Serialize)]
struct Report<'a> {
    config: &'a Path,
    user: &'a str,
    apps: Vec<App<'a>>,
    notes: &'a [String],
    variables: &'a [Needed],
}

#[derive(Serialize)]
struct App<'a> {
    name: &'a str,
    slug: &'a str,
    enabled: bool,
}

pub(crate) fn run(init: &Init, global: &GlobalArgs, built_in: &BuiltInApps) -> Outcome {
    let list = read_list(&init.from, built_in)?;
    let path = global.config.as_path();
    if path.canonicalize().is_ok_and(|path| init.from.canonicalize().is_ok_and(|list| list == path)) {
        return Err(Failure::usage("the config would replace the list itself; name another file with -c"));
    }
    let written = list.to_toml(std::path::absolute(path)?.parent().unwrap_or(Path::new("")));
    create(path, &written.text, init.force)?;

    let apps = list.servers.iter().map(|server| App {
        name: &server.name,
        slug: server.slug.as_str(),
        enabled: server.settings.enabled,
    });
    let report = Report {
        config: path,
        user: LOCAL_USER,
        apps: apps.collect(),
        notes: &list.notes,
        variables: &written.needed,
    };
    if global.json { output::json(&report) } else { print(&report) }
}

fn create(path: &Path, text: &str, replace: bool) -> Outcome {
    let cannot = |error| Failure::failed(format!("cannot write {}: {error}", path.display()));
    let mut file = if replace { File::create(path) } else { File::create_new(path) }.map_err(|error| {
        match error.kind() {
            ErrorKind::AlreadyExists => Failure::failed(format!(
                "{} exists and is left as it is; name another file with -c, or add --force",
                path.display()
            )),
            _ => cannot(error),
        }
    })?;
    file.write_all(text.as_bytes()).map_err(|error| {
        // Half a config would be in the way of the next try.
        let _ = std::fs::remove_file(path);
        cannot(error)
    })
}

fn print(report: &Report<'_>) -> Outcome {
    let path = report.config.display();
    let slugs = listed(report.apps.iter().map(|app| app.slug));
    say(format!(
        "Wrote {path} with {}{}{slugs}",
        count(report.apps.len(), "app"),
        if slugs.is_empty() { "" } else { ": " }
    ))?;
    for note in report.notes {
        say(format!("  {note}"))?;
    }
    for app in report.apps.iter().filter(|app| !app.enabled) {
        say(format!("  `{}` is disabled in the list, so it has `install = false`", app.slug))?;
    }
    if !report.variables.is_empty() {
        say("\nWhat looks secret is left out of the file. Set these variables wherever Mullion is started:")?;
        let width = report.variables.iter().map(|variable| variable.name.len()).max().unwrap_or(0);
        for Needed { name, position, value_is_there } in report.variables {
            let source = if *value_is_there { "its value is at" } else { "used at" };
            let is_set = if process_environment(name).is_some() { " (set in this shell)" } else { "" };
            say(format!("  {name:width$}  {source} {position}{is_set}"))?;
        }
    }
    let option =
        if report.config == Path::new("mullion.toml") { String::new() } else { format!(" -c {path}") };
    let args = ["stdio", "--as", LOCAL_USER, "-c", &std::path::absolute(report.config)?.to_string_lossy()]
        .map(String::from);
    say(format!(
        "\nNext, run `mullion check{option}`. Then put this in your client's list, in place of the others:\n  \
         \"mullion\": {{ \"command\": \"mullion\", \"args\": {} }}",
        serde_json::to_string(&args)?.replace("\",\"", "\", \"")
    ))
}
