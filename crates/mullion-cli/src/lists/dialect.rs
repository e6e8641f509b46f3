//! Tells whose list a file is, where clients differ on what the same text means.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use crate::source::{Source, Syntax};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    /// Claude, Cursor, VS Code, and whatever cannot be told apart from them.
    Common,
    /// Cline and its forks.
    Cline,
    Codex,
    Gemini,
    Goose,
    OpenCode,
    Zed,
}

impl Dialect {
    /// The dialect of `source`, which lies in `folder` and holds `root` and, somewhere in that, `entries`.
    pub fn of(source: &Source, folder: &Path, root: &Value, entries: &[&Value]) -> Self {
        let has_key =
            |keys: &[&str]| entries.iter().any(|entry| keys.iter().any(|key| entry.get(key).is_some()));
        let is_opencodes = |entry: &&Value| entry["type"] == "remote" || entry["command"].is_array();
        if source.syntax == Syntax::Toml {
            Self::Codex
        } else if root["extensions"].is_object() && has_key(&["cmd", "uri"]) {
            Self::Goose
        } else if root["context_servers"].is_object() {
            Self::Zed
        } else if root["mcp"].is_object() && entries.iter().any(is_opencodes) {
            Self::OpenCode
        } else if folder.ends_with(".gemini")
            || has_key(&["httpUrl", "trust", "includeTools", "excludeTools"])
        {
            Self::Gemini
        } else if source.path.ends_with("cline_mcp_settings.json") || has_key(&["autoApprove", "alwaysAllow"])
        {
            Self::Cline
        } else {
            Self::Common
        }
    }

    /// What the number under an entry's `timeout` means for a call.
    pub fn timeout(self, number: f64) -> Option<Duration> {
        let seconds = match self {
            Self::Cline | Self::Goose | Self::Zed => number,
            Self::Gemini | Self::OpenCode => number / 1000.0,
            // Claude Code ignores less than a second.
            Self::Common if number >= 1000.0 => number / 1000.0,
            Self::Common | Self::Codex => return None,
        };
        Duration::try_from_secs_f64(seconds).ok().filter(|timeout| !timeout.is_zero())
    }

    /// Whether `timeout` bounds a server's start too.
    pub fn timeout_covers_start(self) -> bool {
        matches!(self, Self::Gemini | Self::Goose | Self::OpenCode)
    }

    /// Whether the client gives a server its own environment. Codex gives a few variables, and `env_vars`.
    pub fn passes_environment(self) -> bool {
        self != Self::Codex
    }
}
