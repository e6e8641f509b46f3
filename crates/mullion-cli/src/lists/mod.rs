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
use crate::source::{KeyPath, Source, Syntax};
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
                Ok(Entry::Server(details)) => found.push((name, *details)),
                Ok(Entry::Skipped(why)) => notes.push(format!("{name:?} is skipped: {why}")),
                Err(problem) => problems.push(problem),
            }
        }
        if !problems.is_empty() {
            return Err(source.refuse(problems));
        }

        // A name that is a slug already keeps it, wherever it stands in the list.
        let own = |name: &str| name.parse::<Slug>().ok().filter(|slug| !surroundings.reserved.contains(slug));
        let mut taken: HashSet<Slug> = found.iter().filter_map(|(name, _)| own(name)).collect();
        let mut servers = Vec::new();
        for (name, details) in found {
            let made = || slugs::nearest(name, surroundings.reserved, |slug| !taken.contains(slug));
            let Some(slug) = own(name).or_else(made) else { continue };
            if slug.as_str() != name {
                notes.push(format!("{name:?} is the app `{slug}`"));
            }
            taken.insert(slug.clone());
            servers.push(Server { name: name.clone(), slug, details });
        }
        Ok(Self { servers, notes, workspace: layout.workspace, source })
    }
}
