//! A tool, as a page shows it.

use mullion::ListedTool;
use mullion::wire::Object;
use serde_json::Value;

use super::{json, text};

pub(crate) struct ToolCard {
    pub name: String,
    pub description: String,
    /// One line that says what it is for.
    pub summary: String,
    /// A badge's class and text.
    pub hint: Option<(&'static str, &'static str)>,
    pub definition: String,
    pub input_schema: Value,
}

impl From<&ListedTool> for ToolCard {
    fn from(tool: &ListedTool) -> Self {
        let members = Object::parse(&tool.definition).unwrap_or_default();
        let hints = members.read::<Object>("annotations").unwrap_or_default();
        let hint = [("readOnlyHint", ("good", "read-only")), ("destructiveHint", ("bad", "destructive"))];
        let description: String = members.read("description").unwrap_or_default();
        let input_schema = members.read("inputSchema").unwrap_or_default();
        Self {
            name: tool.name.clone(),
            summary: summary(&description, &input_schema),
            hint: hint.into_iter().find(|(key, _)| hints.read(key) == Some(true)).map(|(_, badge)| badge),
            definition: json::indented(&tool.definition),
            description,
            input_schema,
        }
    }
}

/// The first line. If that only heads a table of actions, their names say more.
fn summary(description: &str, schema: &Value) -> String {
    let first = description.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    let selector =
        schema["required"][0].as_str().and_then(|name| schema["properties"][name]["enum"].as_array());
    match selector {
        Some(actions) if first.ends_with(':') => {
            let names: Vec<_> = actions.iter().filter_map(Value::as_str).collect();
            format!("{}: {}", text::count(names.len(), "action"), names.join(", "))
        }
        _ if first.ends_with(':') => description.split_whitespace().take(40).collect::<Vec<_>>().join(" "),
        _ => first.to_owned(),
    }
}
