//! Finds the servers in a client's file, and tells which client's it is.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use jsonc_parser::ParseOptions;
use jsonc_parser::errors::ParseErrorKind;
use serde::Deserialize;
use serde_json::Value;

use super::ListContext;
use crate::failure::Outcome;
use crate::source::{KeyPath, Problem, Source, Syntax};

/// Where clients differ on what the same text means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    /// Claude, Cursor, VS Code, and whatever cannot be told apart from them.
    Common,
    /// `$VAR` is a variable.
    Gemini,
    /// Nothing is a variable.
    Codex,
}

pub(super) struct ListFile {
    pub dialect: Dialect,
    pub entries: IndexMap<String, (KeyPath, Value)>,
    /// VS Code's declarations for `${input:id}`.
    pub inputs: Vec<Value>,
    pub workspace: PathBuf,
    pub notes: Vec<String>,
    allowed: Option<Vec<String>>,
    excluded: Vec<String>,
}

/// The parts of a file that matter. The rest, which can be megabytes of history, is passed over.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object that lists servers")]
struct File {
    #[serde(rename = "mcpServers")]
    claude: Value,
    servers: Value,
    mcp_servers: Value,
    context_servers: Value,
    #[serde(rename = "mcp.servers")]
    dotted: Value,
    inputs: Value,
    mcp: Value,
    projects: IndexMap<String, Project>,
}

/// Claude Code keeps each project's own servers in the user's file.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Project {
    mcp_servers: IndexMap<String, Value>,
    disabled_mcp_servers: Vec<String>,
}

pub(super) fn syntax(source: &Source) -> Syntax {
    match source.path.extension().and_then(|extension| extension.to_str()).map(str::to_lowercase).as_deref() {
        Some("toml") => Syntax::Toml,
        Some("json" | "jsonc") => Syntax::Json,
        _ if source.text.trim_start().starts_with(['{', '/']) => Syntax::Json,
        _ => Syntax::Toml,
    }
}

fn parse(source: &Source) -> Result<File, Problem> {
    match source.syntax {
        Syntax::Toml => toml::from_str(&source.text).map_err(|e| Problem::from_serde(e.span(), e.message())),
        Syntax::Json => {
            // Otherwise the backslashes of a Windows path or a pattern would silently vanish.
            let options = ParseOptions { allow_extended_string_escapes: false, ..ParseOptions::default() };
            jsonc_parser::parse_to_serde_value(&source.text, &options).map_err(|error| {
                let problem = Problem::from_serde(
                    Some(error.range().start..error.range().end),
                    &error.kind().to_string(),
                );
                match error.kind() {
                    ParseErrorKind::String(_) => {
                        problem.help("in a string, write each backslash twice, and close it on its line")
                    }
                    _ => problem,
                }
            })
        }
    }
}

fn names(value: Option<&Value>) -> Option<Vec<String>> {
    Vec::deserialize(value?).ok()
}

impl ListFile {
    pub fn of(source: &Source, context: &ListContext<'_>) -> Outcome<Self> {
        let file = parse(source).map_err(|problem| source.refuse([problem]))?;
        let folder = source.folder()?;
        let inputs = file.mcp.get("inputs").unwrap_or(&file.inputs);
        let mut list_file = Self {
            dialect: dialect(source, &folder, &file),
            entries: IndexMap::new(),
            inputs: inputs.as_array().cloned().unwrap_or_default(),
            workspace: workspace(&source.path, &folder, context),
            notes: Vec::new(),
            allowed: names(file.mcp.get("allowed")),
            excluded: names(file.mcp.get("excluded")).unwrap_or_default(),
        };

        let mut has_list = false;
        for (at, list) in [
            (KeyPath::of("mcpServers"), &file.claude),
            (KeyPath::of("servers"), &file.servers),
            (KeyPath::of("mcp_servers"), &file.mcp_servers),
            (KeyPath::of("context_servers"), &file.context_servers),
            (KeyPath::of("mcp.servers"), &file.dotted),
            (KeyPath::of("mcp").join("servers"), file.mcp.get("servers").unwrap_or(&Value::Null)),
        ] {
            match list {
                Value::Null => continue,
                Value::Object(list) => {
                    for (name, value) in list {
                        let earlier = list_file.entries.insert(name.clone(), (at.join(name), value.clone()));
                        if earlier.is_some_and(|(_, earlier)| earlier != *value) {
                            let message = format!("{name:?} is in two of this file's lists, and they differ");
                            return Err(source.refuse([Problem::at_key(&at.join(name), message)]));
                        }
                    }
                }
                _ => {
                    return Err(
                        source.refuse([Problem::at_key(&at, "expected an object of servers by name")])
                    );
                }
            }
            has_list = true;
        }
        list_file.add_project(&file.projects, &context.current_folder);

        if !has_list && list_file.entries.is_empty() {
            let usual = "a list stands under `mcpServers`, `servers`, `mcp.servers` or `[mcp_servers.NAME]`";
            let help = list_file.notes.first().map_or(usual, String::as_str);
            return Err(source.refuse([Problem::at_span(None, "this file lists no MCP servers").help(help)]));
        }
        Ok(list_file)
    }

    /// Adds the servers of the project that `current_folder` is in. They replace the user's of the same name.
    fn add_project(&mut self, projects: &IndexMap<String, Project>, current_folder: &Path) {
        let around = projects.keys().filter(|path| current_folder.starts_with(path));
        let current = around.max_by_key(|path| path.len());
        for (path, project) in projects {
            if Some(path) == current {
                let at = KeyPath::of("projects").join(path).join("mcpServers");
                let servers = project.mcp_servers.iter();
                self.entries
                    .extend(servers.map(|(name, value)| (name.clone(), (at.join(name), value.clone()))));
                self.excluded.extend(project.disabled_mcp_servers.iter().cloned());
                self.workspace = path.into();
            } else if !project.mcp_servers.is_empty() {
                self.notes
                    .push(format!("the servers of the project {path} count only when run from that folder"));
            }
        }
    }

    /// Whether the file, outside the server's own entry, leaves it switched on.
    pub fn is_enabled(&self, name: &String) -> bool {
        !self.excluded.contains(name) && self.allowed.as_ref().is_none_or(|allowed| allowed.contains(name))
    }
}

fn dialect(source: &Source, folder: &Path, file: &File) -> Dialect {
    let mut entries = file.claude.as_object().into_iter().flat_map(|list| list.values());
    let is_geminis = |entry: &Value| {
        ["httpUrl", "trust", "includeTools", "excludeTools"].iter().any(|key| entry.get(key).is_some())
    };
    if source.syntax == Syntax::Toml {
        Dialect::Codex
    } else if folder.ends_with(".gemini") || entries.any(is_geminis) {
        Dialect::Gemini
    } else {
        Dialect::Common
    }
}

/// A project's list is about its project. A user's own is about wherever the client is started.
fn workspace(file: &Path, folder: &Path, context: &ListContext<'_>) -> PathBuf {
    let in_clients_folder =
        [".vscode", ".cursor", ".gemini", ".codex", ".claude"].iter().any(|f| folder.ends_with(f));
    let project = folder.parent().filter(|_| in_clients_folder).unwrap_or(folder);
    let at_home = Some(project) == context.home.as_deref();
    let is_users_own =
        (at_home && in_clients_folder) || file.ends_with(".claude.json") || folder.ends_with("User");
    if is_users_own { context.current_folder.clone() } else { project.to_owned() }
}
