//! The lists of servers that MCP clients keep.

mod entry;
mod layout;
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

use self::entry::Entry;
use self::layout::Layout;
pub(crate) use self::to_config::{LOCAL_USER, SERVED_LISTS};
pub(crate) use self::to_toml::Needed;
use self::variables::Variables;
use crate::config::Transport;
use crate::failure::Outcome;
use crate::slugs;
use crate::source::{KeyPath, Problem, Source, Syntax};
use crate::template::{Environment, Template};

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
    pub details: Details,
}

pub(crate) struct Details {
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
        command: Text,
        args: Vec<Text>,
        env: Vec<(String, Text)>,
        cwd: Option<Text>,
        env_file: Option<Text>,
    },
    Url {
        url: Text,
        headers: Vec<(String, Text)>,
        transport: Option<Transport>,
    },
}

/// A string of the list, and where it stands.
struct Text {
    template: Template,
    at: KeyPath,
}

/// What a list's meaning depends on, besides its text.
pub(crate) struct Surroundings<'a> {
    pub home: Option<PathBuf>,
    pub current_folder: PathBuf,
    pub environment: Environment<'a>,
    /// Slugs that no server may take.
    pub reserved: &'a [Slug],
}

impl ServerList {
    pub fn read(path: &Path, surroundings: &Surroundings<'_>) -> Outcome<Self> {
        Self::parse(Source::read(path, Syntax::Json)?, surroundings)
    }

    fn parse(mut source: Source, surroundings: &Surroundings<'_>) -> Outcome<Self> {
        source.syntax = layout::syntax(&source);
        let layout = Layout::of(&source, surroundings)?;
        let variables = Variables { layout: &layout, surroundings };

        let (mut found, mut problems, mut notes) = (Vec::new(), Vec::new(), layout.notes.clone());
        for (name, (at, value)) in &layout.entries {
            match entry::read(at, value, layout.is_enabled(name), &variables) {
                Ok(Entry::Server(details)) => {
                    if value.get("oauth").is_some_and(serde_json::Value::is_object) {
                        notes.push(format!(
                            "the `oauth` of {name:?} is not carried over; a config file can set it"
                        ));
                    }
                    found.push((name, *details));
                }
                Ok(Entry::Skipped(why)) => notes.push(format!("{name:?} is skipped: {why}")),
                Err(problem) => problems.push(problem),
            }
        }
        if !problems.is_empty() {
            return Err(source.refuse(problems));
        }

        let names: Vec<_> = found.iter().map(|(name, _)| name.as_str()).collect();
        let slugs = slugs::of_all(&names, surroundings.reserved);
        let (mut servers, mut taken) = (Vec::new(), HashSet::new());
        for ((name, details), slug) in found.into_iter().zip(slugs) {
            let Some(slug) = slug.filter(|slug| taken.insert(slug.clone())) else {
                let message = format!("no free slug can be made of {name:?}: give the server another name");
                return Err(source.refuse([Problem::at_span(None, message)]));
            };
            if slug.as_str() != name {
                notes.push(format!("{name:?} is the app `{slug}`"));
            }
            servers.push(Server { name: name.clone(), slug, details });
        }
        Ok(Self { servers, notes, workspace: layout.workspace, source })
    }
}
