//! Finds the entries in a client's file.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use jsonc_parser::ParseOptions;
use jsonc_parser::errors::ParseErrorKind;
use serde_json::Value;

use super::context::ListContext;
use super::dialect::Dialect;
use crate::source::{KeyPath, Problem, Source, Syntax};

/// Where clients keep their servers.
const LIST_PATHS: &[&[&str]] = &[
    &["mcpServers"],
    &["servers"],
    &["mcp_servers"],
    &["context_servers"],
    &["mcp.servers"],
    &["mcp", "servers"],
];
/// Keys that hold servers for OpenCode and Goose, and other settings for other programs.
const AMBIGUOUS_KEYS: &[&str] = &["mcp", "extensions"];
const ADDRESS_KEYS: &[&str] = &["command", "url", "httpUrl", "serverUrl", "cmd", "uri"];

pub(super) struct ListFile<'a> {
    pub root: &'a Value,
    pub dialect: Dialect,
    pub entries: IndexMap<&'a str, ListEntry<'a>>,
    /// The folder that holds the file.
    pub folder: PathBuf,
    /// The folder that the client would run its servers in.
    pub workspace: PathBuf,
    pub notes: Vec<String>,
}

pub(super) struct ListEntry<'a> {
    pub at: KeyPath,
    pub value: &'a Value,
    /// Whether another list of the file gives this name to another server.
    pub is_ambiguous: bool,
}

pub(super) fn syntax(source: &Source) -> Syntax {
    match source.path.extension().and_then(|extension| extension.to_str()).map(str::to_lowercase).as_deref() {
        Some("toml") => Syntax::Toml,
        Some("json" | "jsonc") => Syntax::Json,
        Some("yaml" | "yml") => Syntax::Yaml,
        _ if source.text.trim_start().starts_with(['{', '/']) => Syntax::Json,
        _ => Syntax::Toml,
    }
}

pub(super) fn parse(source: &Source) -> Result<Value, Problem> {
    match source.syntax {
        Syntax::Toml => toml::from_str(&source.text).map_err(|e| Problem::from_serde(e.span(), e.message())),
        Syntax::Json => parse_json(&source.text),
        Syntax::Yaml => parse_yaml(&source.text),
    }
}

pub(super) fn parse_json(text: &str) -> Result<Value, Problem> {
    // Otherwise the backslashes of a Windows path or a pattern would silently vanish.
    let options = ParseOptions { allow_extended_string_escapes: false, ..ParseOptions::default() };
    jsonc_parser::parse_to_serde_value(text, &options).map_err(|error| {
        let problem =
            Problem::from_serde(Some(error.range().start..error.range().end), &error.kind().to_string());
        match error.kind() {
            ParseErrorKind::String(_) => {
                problem.help("in a string, write each backslash twice, and close it on its line")
            }
            _ => problem,
        }
    })
}

fn parse_yaml(text: &str) -> Result<Value, Problem> {
    // `yes` and `on` are text, as for Goose. The parser's own excerpt would show secrets.
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let start =
            error.location().and_then(|at| text.char_indices().nth(at.span().offset().try_into().ok()?));
        Problem::at_span(start.map(|(start, _)| start..start), error)
    })
}

fn is_server(value: &Value) -> bool {
    ADDRESS_KEYS.iter().any(|key| value[key].is_string() || value[key].is_array())
}

/// Whether `root` holds servers and nothing else, as a Claude Code plugin's list does.
fn is_bare_list(root: &Value) -> bool {
    let members =
        || root.as_object().into_iter().flatten().filter(|(key, _)| !key.starts_with(['$', '_', '/']));
    members().all(|(_, value)| value.is_object()) && members().any(|(_, value)| is_server(value))
}

impl<'a> ListFile<'a> {
    pub fn new(
        root: &'a Value,
        source: &Source,
        folder: PathBuf,
        context: &ListContext<'_>,
    ) -> Result<Self, Problem> {
        let mut file = Self {
            root,
            dialect: Dialect::Common,
            entries: IndexMap::new(),
            workspace: context.workspace(&source.path, &folder),
            folder,
            notes: Vec::new(),
        };
        let has_list = file.add_lists()?;
        if !has_list && is_bare_list(root) {
            file.add_list(&KeyPath::ROOT, root)?;
            // Its folder is the plugin's, and no project.
            file.workspace.clone_from(&context.current_folder);
        }
        file.add_current_project(&context.current_folder);
        if !has_list && file.entries.is_empty() {
            let usual = "a list stands under `mcpServers`, `servers`, `mcp`, `context_servers`, `extensions` or `[mcp_servers.NAME]`";
            let help = file.notes.first().map_or(usual, String::as_str);
            return Err(Problem::at_span(None, "this file lists no MCP servers").help(help));
        }
        let entries: Vec<_> = file.entries.values().map(|entry| entry.value).collect();
        file.dialect = Dialect::of(source, &file.folder, root, &entries);
        Ok(file)
    }

    /// Gives whether the file has any list, even an empty one.
    fn add_lists(&mut self) -> Result<bool, Problem> {
        let (root, mut has_list) = (self.root, false);
        for path in LIST_PATHS {
            let list = path.iter().fold(root, |value, key| &value[key]);
            if !list.is_null() && !is_server(list) {
                self.add_list(&path.iter().fold(KeyPath::ROOT, |at, key| at.join(key)), list)?;
                has_list = true;
            }
        }
        for key in AMBIGUOUS_KEYS {
            for (name, value) in root[key].as_object().into_iter().flatten() {
                if is_server(value) || value["type"].is_string() {
                    self.add(name, KeyPath::of(key).join(name), value);
                    has_list = true;
                }
            }
        }
        Ok(has_list)
    }

    fn add_list(&mut self, at: &KeyPath, list: &'a Value) -> Result<(), Problem> {
        match list {
            Value::Object(list) => {
                for (name, value) in list {
                    self.add(name, at.join(name), value);
                }
            }
            Value::Array(list) if list.is_empty() => {}
            _ => return Err(Problem::at_key(at, "expected an object of servers by name")),
        }
        Ok(())
    }

    fn add(&mut self, name: &'a str, at: KeyPath, value: &'a Value) {
        let earlier = self.entries.get(name);
        let is_ambiguous = earlier.is_some_and(|earlier| earlier.is_ambiguous || earlier.value != value);
        self.entries.insert(name, ListEntry { at, value, is_ambiguous });
    }

    /// Claude Code keeps each project's own servers in the user's file. They replace the user's of the same name.
    fn add_current_project(&mut self, current_folder: &Path) {
        let current = project_around(self.root, current_folder).map(|(path, _)| path);
        for (path, project) in self.root["projects"].as_object().into_iter().flatten() {
            let Some(servers) = project["mcpServers"].as_object().filter(|servers| !servers.is_empty())
            else {
                continue;
            };
            if Some(path) == current {
                let at = KeyPath::of("projects").join(path).join("mcpServers");
                for (name, value) in servers {
                    self.entries.insert(name, ListEntry { at: at.join(name), value, is_ambiguous: false });
                }
            } else {
                self.notes
                    .push(format!("the servers of the project {path} count only when run from that folder"));
            }
        }
    }
}

/// The path and settings of the innermost project of Claude Code's user file that holds `folder`.
pub(super) fn project_around<'a>(root: &'a Value, folder: &Path) -> Option<(&'a String, &'a Value)> {
    let around = root["projects"].as_object()?.iter().filter(|(path, _)| folder.starts_with(path));
    around.max_by_key(|(path, _)| path.len())
}
