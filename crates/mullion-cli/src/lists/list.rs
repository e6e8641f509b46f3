//! A client's file, read whole. What is wrong with one entry costs that entry alone.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::context::ListContext;
use super::dialect::Dialect;
use super::disabled::{DisabledServers, ToolRules};
use super::entry;
use super::fields::Fields;
use super::file::{self, ListEntry, ListFile};
use super::server::{Server, ServerSettings};
use super::variables::Variables;
use crate::config::slugs;
use crate::failure::Outcome;
use crate::source::{Problem, Source, Syntax};

/// The one user, who holds every role.
pub(crate) const LOCAL_USER: &str = "local";
pub(crate) const LOCAL_GROUP: &str = "owners";

pub(crate) struct ServerList {
    pub source: Source,
    pub servers: Vec<Server>,
    /// What was renamed or left out, and why.
    pub notes: Vec<String>,
    pub(super) dialect: Dialect,
    /// The folder that the client would run its servers in.
    pub(super) workspace: PathBuf,
}

enum ParsedEntry {
    Server { enabled: bool, settings: Result<Box<ServerSettings>, Problem> },
    Skipped(&'static str),
}

impl ServerList {
    pub fn read(path: &Path, context: &ListContext<'_>) -> Outcome<Self> {
        Self::parse(Source::read(path, Syntax::Json)?, context)
    }

    pub(super) fn parse(mut source: Source, context: &ListContext<'_>) -> Outcome<Self> {
        source.syntax = file::syntax(&source);
        let root = file::parse(&source).map_err(|problem| source.refuse([problem]))?;
        let file = ListFile::new(&root, &source, source.folder()?, context)
            .map_err(|problem| source.refuse([problem]))?;
        let mut notes = file.notes.clone();
        let variables = Variables { file: &file, context };
        let disabled = DisabledServers::of(&file, &source.path, context);
        let tool_rules = ToolRules::of(&file, &mut notes);

        let mut found = Vec::new();
        for (name, entry) in &file.entries {
            match parse_entry(entry, &variables) {
                ParsedEntry::Server { enabled, settings } => found.push((*name, enabled, settings)),
                ParsedEntry::Skipped(why) => notes.push(format!("{name:?} is skipped: {why}")),
            }
        }

        let slugs =
            slugs::of_all(&found.iter().map(|(name, ..)| *name).collect::<Vec<_>>(), context.reserved);
        let (mut servers, mut taken) = (Vec::new(), HashSet::new());
        for ((name, mut enabled, mut settings), slug) in found.into_iter().zip(slugs) {
            let Some(slug) = slug.filter(|slug| taken.insert(slug.clone())) else {
                notes.push(format!(
                    "{name:?} is skipped: no free slug can be made of it, so give it another name"
                ));
                continue;
            };
            if slug.as_str() != name {
                notes.push(format!("{name:?} is the app `{slug}`"));
            }
            if let Some(file) = disabled.file_of(name) {
                notes.push(format!("{name:?} is switched off in {file}"));
                enabled = false;
            }
            if let Ok(settings) = &mut settings {
                tool_rules.apply(name, &mut settings.tools);
            }
            servers.push(Server {
                name: name.to_owned(),
                slug,
                enabled,
                settings: settings.map(|boxed| *boxed),
            });
        }
        Ok(Self { servers, notes, dialect: file.dialect, workspace: file.workspace, source })
    }
}

fn parse_entry(
    ListEntry { at, value, is_ambiguous }: &ListEntry<'_>,
    variables: &Variables<'_>,
) -> ParsedEntry {
    let broken = |problem| ParsedEntry::Server { enabled: true, settings: Err(problem) };
    let Value::Object(members) = value else { return ParsedEntry::Skipped("it is no server") };
    if *is_ambiguous {
        return broken(Problem::at_key(at, "this name is in two of the file's lists, and they differ"));
    }
    let fields = Fields { at: at.clone(), members, variables };
    if let Some(why) = entry::reason_to_skip(&fields) {
        return ParsedEntry::Skipped(why);
    }
    match entry::is_enabled(&fields) {
        Ok(enabled) => ParsedEntry::Server { enabled, settings: entry::settings(&fields).map(Box::new) },
        Err(problem) => broken(problem),
    }
}
