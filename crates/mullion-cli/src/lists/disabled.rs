//! Servers and tools that a client has switched off outside their own entry.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use mullion::access::Pattern;
use serde_json::Value;

use super::context::ListContext;
use super::dialect::Dialect;
use super::file::{ListFile, parse_json, project_around};
use super::server::ToolFilter;
use crate::source::read_text;

/// Names are in lower case, since Gemini CLI stores them so.
#[derive(Default)]
pub(super) struct DisabledServers {
    /// Each name, with the file that switches it off.
    files: HashMap<String, String>,
}

fn names(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// A client's other settings. Like the client, Mullion goes on without a file that it cannot read.
fn settings(path: &Path) -> Value {
    read_text(path).ok().and_then(|text| parse_json(&text).ok()).unwrap_or_default()
}

impl DisabledServers {
    pub fn of(file: &ListFile<'_>, path: &Path, context: &ListContext<'_>) -> Self {
        let mut disabled = Self::default();
        let root = file.root;
        disabled.add(names(&root["mcp"]["excluded"]), path);
        if root["mcp"]["allowed"].is_array() {
            let allowed: HashSet<_> = names(&root["mcp"]["allowed"]).map(str::to_lowercase).collect();
            let others = file.entries.keys().filter(|name| !allowed.contains(&name.to_lowercase()));
            disabled.add(others.copied(), path);
        }
        if let Some((_, project)) = project_around(root, &context.current_folder) {
            disabled.add(names(&project["disabledMcpServers"]), path);
        }
        if path.ends_with(".mcp.json") {
            disabled.add_claude_codes(&file.folder, context);
        }
        if let Some(home) = context.home.as_ref().filter(|_| file.dialect == Dialect::Gemini) {
            let path = home.join(".gemini/mcp-server-enablement.json");
            let states = settings(&path);
            let off = states.as_object().into_iter().flatten().filter(|(_, state)| state["enabled"] == false);
            disabled.add(off.map(|(name, _)| name.as_str()), &path);
        }
        disabled
    }

    /// Claude Code notes in its own settings which of a project's servers the user has refused.
    fn add_claude_codes(&mut self, project: &Path, context: &ListContext<'_>) {
        let in_project =
            [".claude/settings.json", ".claude/settings.local.json"].map(|name| project.join(name));
        let at_home = context
            .home
            .iter()
            .flat_map(|home| [home.join(".claude/settings.json"), home.join(".claude.json")]);
        for path in in_project.into_iter().chain(at_home) {
            let root = settings(&path);
            let own = project.to_str().map_or(&Value::Null, |project| &root["projects"][project]);
            for list in
                [&root["disabledMcpjsonServers"], &own["disabledMcpjsonServers"], &own["disabledMcpServers"]]
            {
                self.add(names(list), &path);
            }
        }
    }

    fn add<'n>(&mut self, names: impl Iterator<Item = &'n str>, file: &Path) {
        self.files.extend(names.map(|name| (name.to_lowercase(), file.display().to_string())));
    }

    /// The file that switches this server off, if one does.
    pub fn file_of(&self, name: &str) -> Option<&str> {
        self.files.get(&name.to_lowercase()).map(String::as_str)
    }
}

/// OpenCode's rules on tools, which it names `SERVER_TOOL`. The last rule that matches a tool counts.
pub(super) struct ToolRules(Vec<(Pattern, bool)>);

impl ToolRules {
    /// A rule that Mullion cannot express goes to `notes`.
    pub fn of(file: &ListFile<'_>, notes: &mut Vec<String>) -> Self {
        let tables = ["tools", "permission"].into_iter().filter(|_| file.dialect == Dialect::OpenCode);
        let mut rules = Vec::new();
        for (glob, value) in tables.filter_map(|key| file.root[key].as_object()).flatten() {
            let is_allowed = *value != false && value != "deny";
            match glob.parse() {
                Ok(pattern) if !glob.contains('?') => rules.push((pattern, is_allowed)),
                _ if is_allowed => {}
                _ => notes.push(format!(
                    "the rule on {glob:?} does not hold here: a pattern may only end with `*`"
                )),
            }
        }
        Self(rules)
    }

    pub fn apply(&self, server: &str, filter: &mut ToolFilter) {
        let prefix = server.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_") + "_";
        for (pattern, is_allowed) in &self.0 {
            let glob = pattern.to_string();
            if glob.ends_with('*') && pattern.matches(&prefix) {
                *filter = ToolFilter { enabled: (!is_allowed).then(Vec::new), disabled: Vec::new() };
            } else if let Some(Ok(tools)) = glob.strip_prefix(&prefix).map(str::parse::<Pattern>) {
                filter.disabled.retain(|earlier| !tools.matches(&earlier.to_string()));
                if !is_allowed {
                    filter.disabled.push(tools);
                } else if let Some(enabled) = &mut filter.enabled {
                    enabled.push(tools);
                }
            }
        }
    }
}
