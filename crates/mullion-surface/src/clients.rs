//! What known clients would cut from a tool list, or refuse in it.

use std::fmt;

use serde::Serialize;
use serde_json::value::RawValue;

use crate::{
    json::Json,
    names::{MAX_NAME, SHORT_NAME},
    schema::walk,
    text::utf16_length,
};

/// A client or model API with known limits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(into = "&'static str")]
#[non_exhaustive]
pub enum Client {
    /// OpenAI's API.
    OpenAi,
    /// Amazon Bedrock.
    Bedrock,
    /// Anthropic's API.
    Anthropic,
    /// Claude Code.
    ClaudeCode,
    /// Visual Studio Code.
    VsCode,
    /// Codex.
    Codex,
}

impl From<Client> for &'static str {
    fn from(client: Client) -> Self {
        match client {
            Client::OpenAi => "OpenAI",
            Client::Bedrock => "Bedrock",
            Client::Anthropic => "Anthropic",
            Client::ClaudeCode => "Claude Code",
            Client::VsCode => "VS Code",
            Client::Codex => "Codex",
        }
    }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad((*self).into())
    }
}

/// One thing that a client would cut or refuse.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The client.
    pub client: Client,
    /// The tool, unless the finding is about the whole list.
    pub tool: Option<String>,
    /// What the client does, as a phrase that follows its name.
    pub problem: String,
    /// The setting that fixes it.
    pub remedy: &'static str,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(tool) = &self.tool {
            write!(f, "{tool}: ")?;
        }
        write!(f, "{} {}; {}", self.client, self.problem, self.remedy)
    }
}

const MAX_TOOLS: usize = 128;
const MAX_DESCRIPTION: usize = 4096;
const MAX_OLDER_DESCRIPTION: usize = 2048;
const MAX_INSTRUCTIONS: usize = 2048;
const MAX_CODEX_SCHEMA: usize = 5000;

const ON_DEMAND: &str = r#"set form = "brief" or "search" on the app, so that the schema is not listed"#;
const DIVIDE: &str =
    r#"set form = "brief" or "search" on the app for one large action, and leave `parts` on for a group"#;

/// Reviews the definitions of a whole tool list against each known client's limits.
///
/// Version 1 of the TypeScript SDK is not among them: what it would reject is never sent to it.
pub fn review<'a>(tools: impl IntoIterator<Item = &'a RawValue>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut count = 0;
    for tool in tools {
        count += 1;
        let tool = Json::parse(tool).unwrap_or_default();
        let name = tool.text("name").unwrap_or_default();
        let mut report = |client, problem, remedy| {
            findings.push(Finding { client, tool: Some(name.to_owned()), problem, remedy });
        };
        review_name(name, &mut report);
        review_description(tool.text("description").unwrap_or_default(), &mut report);
        review_input(tool.get("inputSchema").unwrap_or(&Json::Null), &mut report);
    }
    if count > MAX_TOOLS {
        findings.extend([Client::OpenAi, Client::VsCode].map(|client| Finding {
            client,
            tool: None,
            problem: format!("takes at most {MAX_TOOLS} tools, and the list has {count}"),
            remedy: r#"set form = "grouped", "brief" or "search", or a budget"#,
        }));
    }
    findings
}

/// Reviews the instructions that a caller is given, which are those of all its apps together.
pub fn review_instructions(instructions: &str) -> Option<Finding> {
    let length = utf16_length(instructions);
    (length > MAX_INSTRUCTIONS).then(|| Finding {
        client: Client::ClaudeCode,
        tool: None,
        problem: format!(
            "cuts a server's instructions at {MAX_INSTRUCTIONS} characters, and these have {length}"
        ),
        remedy: "give the client fewer apps that have instructions, with tags and a filter in its URL",
    })
}

fn is_name(name: &str, punctuation: &str) -> bool {
    (1..=MAX_NAME).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn review_name(name: &str, report: &mut impl FnMut(Client, String, &'static str)) {
    if !is_name(name, "_-") {
        for client in [Client::OpenAi, Client::Bedrock] {
            let problem = format!("refuses a name that is not 1 to {MAX_NAME} letters, digits, `_` and `-`");
            report(client, problem, r#"set names = "portable" and max_name_length = 64"#);
        }
    }
    if name.len() > SHORT_NAME {
        let problem =
            format!("may cut a name of more than {SHORT_NAME} characters, and this has {}", name.len());
        report(Client::VsCode, problem, "set max_name_length = 46, or strip_prefix");
    }
}

fn review_description(description: &str, report: &mut impl FnMut(Client, String, &'static str)) {
    let length = utf16_length(description);
    if length > MAX_OLDER_DESCRIPTION {
        let cut = if length > MAX_DESCRIPTION {
            MAX_DESCRIPTION.to_string()
        } else {
            format!("{MAX_OLDER_DESCRIPTION} in older versions")
        };
        report(Client::ClaudeCode, format!("cuts this description of {length} characters at {cut}"), DIVIDE);
    }
}

fn review_input(schema: &Json, report: &mut impl FnMut(Client, String, &'static str)) {
    let size = schema.to_raw().get().len();
    if size > MAX_CODEX_SCHEMA {
        let problem = format!(
            "strips every description from a schema over {MAX_CODEX_SCHEMA} bytes, and this has {size}"
        );
        report(Client::Codex, problem, DIVIDE);
    }
    for keyword in ["oneOf", "anyOf", "allOf"].into_iter().filter(|keyword| schema.get(keyword).is_some()) {
        report(Client::Anthropic, format!("refuses `{keyword}` at the root of a schema"), ON_DEMAND);
    }
    for (name, _) in schema.members("properties").filter(|(name, _)| !is_name(name, "_-.")) {
        report(Client::Anthropic, format!("refuses the property name {name:?}"), ON_DEMAND);
    }
    for (kind, keyword) in [("object", "properties"), ("array", "items")] {
        let mut lacking = false;
        walk(schema, &mut |node| lacking |= node.text("type") == Some(kind) && node.get(keyword).is_none());
        if lacking {
            report(Client::OpenAi, format!("may refuse an {kind} with no `{keyword}`"), ON_DEMAND);
        }
    }
}
