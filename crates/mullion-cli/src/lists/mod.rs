//! The lists of servers that MCP clients keep.

mod entry;
mod file;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod to_config;
mod to_toml;
mod variables;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use mullion::access::{Pattern, Slug};

use self::entry::ParsedEntry;
use self::file::ListFile;
pub(crate) use self::to_config::{LOCAL_USER, SERVED_LISTS};
pub(crate) use self::to_toml::Needed;
use self::variables::Variables;
use crate::config::Transport;
use crate::config::slugs;
use crate::config::template::{Environment, Template};
use crate::failure::Outcome;
use crate::source::{KeyPath, Problem, Source, Syntax};

/// A client's list, in no client's dialect.
pub(crate) struct ServerList {
    pub source: Source,
    pub servers: Vec<Server>,
    /// What was renamed or left out, and why.
    pub notes: Vec<String>,
    /// The folder that the client would run its servers in.
    workspace: PathBuf,
}

pub(crate) struct Server {
    pub name: String,
    pub slug: Slug,
    pub settings: ServerSettings,
}

pub(crate) struct ServerSettings {
    pub enabled: bool,
    description: Option<String>,
    launch: Launch,
    enabled_tools: Option<Vec<Pattern>>,
    disabled_tools: Vec<Pattern>,
    start_timeout: Option<Duration>,
    call_timeout: Option<Duration>,
}

enum Launch {
    Command {
        command: ListString,
        args: Vec<ListString>,
        env: Vec<(String, ListString)>,
        cwd: Option<ListString>,
        env_file: Option<ListString>,
    },
    Url {
        url: ListString,
        headers: Vec<(String, ListString)>,
        transport: Option<Transport>,
    },
}

/// A string of the list, and where it stands.
struct ListString {
    template: Template,
    at: KeyPath,
}

/// What a list's meaning depends on, besides its text.
pub(crate) struct ListContext<'a> {
    pub home: Option<PathBuf>,
    pub current_folder: PathBuf,
    pub environment: Environment<'a>,
    /// Slugs that no server may take.
    pub reserved: &'a [Slug],
}

impl ServerList {
    pub fn read(path: &Path, context: &ListContext<'_>) -> Outcome<Self> {
        Self::parse(Source::read(path, Syntax::Json)?, context)
    }

    fn parse(mut source: Source, context: &ListContext<'_>) -> Outcome<Self> {
        source.syntax = file::syntax(&source);
        let list_file = ListFile::of(&source, context)?;
        let variables = Variables { list_file: &list_file, context };

        let (mut found, mut problems, mut notes) = (Vec::new(), Vec::new(), list_file.notes.clone());
        for (name, (at, value)) in &list_file.entries {
            match entry::read(at, value, list_file.is_enabled(name), &variables) {
                Ok(ParsedEntry::Server(settings)) => {
                    if value.get("oauth").is_some_and(serde_json::Value::is_object) {
                        notes.push(format!(
                            "the `oauth` of {name:?} is not carried over; a config file can set it"
                        ));
                    }
                    found.push((name, *settings));
                }
                Ok(ParsedEntry::Skipped(why)) => notes.push(format!("{name:?} is skipped: {why}")),
                Err(problem) => problems.push(problem),
            }
        }
        if !problems.is_empty() {
            return Err(source.refuse(problems));
        }

        let names: Vec<_> = found.iter().map(|(name, _)| name.as_str()).collect();
        let slugs = slugs::of_all(&names, context.reserved);
        let (mut servers, mut taken) = (Vec::new(), HashSet::new());
        for ((name, settings), slug) in found.into_iter().zip(slugs) {
            let Some(slug) = slug.filter(|slug| taken.insert(slug.clone())) else {
                let message = format!("no free slug can be made of {name:?}: give the server another name");
                return Err(source.refuse([Problem::at_span(None, message)]));
            };
            if slug.as_str() != name {
                notes.push(format!("{name:?} is the app `{slug}`"));
            }
            servers.push(Server { name: name.clone(), slug, settings });
        }
        Ok(Self { servers, notes, workspace: list_file.workspace, source })
    }
}
