//! `mullion init`.

use std::fs::OpenOptions;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Serialize;

use crate::args::{GlobalArgs, Init};
use crate::config::template::process_environment;
use crate::config::{BuiltInApps, env_file};
use crate::failure::{Failure, Outcome};
use crate::lists::{LOCAL_USER, NeededVariable};
use crate::loader::read_list;
use crate::output::{self, count, listed, say};
use crate::source::read_text;

#[derive(Serialize)]
struct Report<'a> {
    config: &'a Path,
    /// Absent if the list has no value to keep private.
    env_file: Option<&'a Path>,
    user: &'a str,
    apps: Vec<App<'a>>,
    notes: &'a [String],
    /// What the list takes from the environment, and so the config does.
    variables: &'a [NeededVariable],
}

#[derive(Serialize)]
struct App<'a> {
    name: &'a str,
    slug: &'a str,
    enabled: bool,
}

pub(crate) fn run(init: &Init, global: &GlobalArgs, built_in: &BuiltInApps) -> Outcome {
    if let Some(document) = &init.openapi {
        return super::init_openapi::run(document, init, global, built_in);
    }
    let from = init.from.as_deref().unwrap_or(Path::new(""));
    let list = read_list(from, built_in)?;
    let (path, env_path) = (global.config.as_path(), env_file_beside(&global.config));
    if path.canonicalize().is_ok_and(|path| from.canonicalize().is_ok_and(|list| list == path)) {
        return Err(Failure::usage("the config would replace the list itself; name another file with -c"));
    }
    let folder = std::path::absolute(path)?.parent().unwrap_or(Path::new("")).to_owned();
    let env_name = env_path.file_name().unwrap_or_default().to_string_lossy();
    let generated = list.to_toml(&folder, &env_name);
    let env_path = (!generated.stored.is_empty()).then_some(env_path.as_path());

    if let Some(existing) =
        [path].into_iter().chain(env_path).find(|path| !init.force && path.symlink_metadata().is_ok())
    {
        return Err(Failure::failed(format!(
            "{} exists and is left as it is; name another config with -c, or add --force",
            existing.display()
        )));
    }
    if let Some(env_path) = env_path {
        ignore_in_git(&folder, &env_name).map_err(cannot_write(&folder.join(".gitignore")))?;
        write_env_file(env_path, &folder, &generated.stored)?;
    }
    std::fs::write(path, &generated.text).map_err(cannot_write(path))?;

    let apps = generated.servers.iter().map(|it| App {
        name: &it.name,
        slug: it.slug.as_str(),
        enabled: it.enabled,
    });
    let report = Report {
        config: path,
        env_file: env_path,
        user: LOCAL_USER,
        apps: apps.collect(),
        notes: &generated.notes,
        variables: &generated.needed,
    };
    if global.json { output::json(&report) } else { print(&report) }
}

/// `mullion.env` for `mullion.toml`.
fn env_file_beside(config: &Path) -> PathBuf {
    if config.extension().is_some_and(|extension| extension == "toml") {
        config.with_extension("env")
    } else {
        config.with_added_extension("env")
    }
}

pub(super) fn cannot_write(path: &Path) -> impl Fn(std::io::Error) -> Failure {
    move |error| Failure::failed(format!("cannot write {}: {error}", path.display()))
}

/// Writes a file that only its owner can read. Other variables that it has are kept, as it may be their only copy.
fn write_env_file(path: &Path, folder: &Path, values: &IndexMap<String, String>) -> Outcome {
    let mut all = IndexMap::new();
    if path.exists() {
        all.extend(
            env_file::read(path).map_err(|why| Failure::failed(format!("{}: {why}", path.display())))?,
        );
    }
    all.extend(values.clone());
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(env_file::format(&all).as_bytes())?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(cannot_write(path))
}

/// Keeps `git add .` from taking the env file along with the config.
fn ignore_in_git(folder: &Path, name: &str) -> std::io::Result<()> {
    let path = folder.join(".gitignore");
    let text = match read_text(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        text => text?,
    };
    let pattern = format!("/{}", name.replace('[', r"\["));
    if text.lines().any(|line| line == pattern || line == name) {
        return Ok(());
    }
    let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    writeln!(OpenOptions::new().append(true).create(true).open(path)?, "{gap}{pattern}")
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
    if let Some(env_file) = report.env_file {
        say(format!(
            "Wrote {} with the values of variables and headers. Only you can read it, and .gitignore names it.",
            env_file.display()
        ))?;
    }
    if !report.variables.is_empty() {
        say("\nThe list takes these from the environment. Set them wherever Mullion is started:")?;
        let width = report.variables.iter().map(|variable| variable.name.len()).max().unwrap_or(0);
        for NeededVariable { name, position } in report.variables {
            let is_set = if process_environment(name).is_some() { " (set in this shell)" } else { "" };
            say(format!("  {name:width$}  used at {position}{is_set}"))?;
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
