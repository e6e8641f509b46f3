//! The revisions of the protocol.

use std::fmt;

/// A revision of MCP. Later revisions compare greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Revision {
    /// The first revision.
    V2024_11_05,
    /// Adds Streamable HTTP, tool annotations, audio and batches.
    V2025_03_26,
    /// Adds structured results, resource links and elicitation; drops batches.
    V2025_06_18,
    /// The last revision with a handshake.
    V2025_11_25,
    /// The first stateless revision.
    V2026_07_28,
}

impl Revision {
    /// The newest revision.
    pub const LATEST: Self = Self::V2026_07_28;

    /// Every revision, newest first.
    pub const ALL: &[Self] =
        &[Self::V2026_07_28, Self::V2025_11_25, Self::V2025_06_18, Self::V2025_03_26, Self::V2024_11_05];

    /// The revision that `date` names, if it is known.
    pub fn parse(date: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|revision| revision.as_str() == date)
    }

    /// The date that names it on the wire.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::V2024_11_05 => "2024-11-05",
            Self::V2025_03_26 => "2025-03-26",
            Self::V2025_06_18 => "2025-06-18",
            Self::V2025_11_25 => "2025-11-25",
            Self::V2026_07_28 => "2026-07-28",
        }
    }

    /// Whether a list may change as a side effect of calls, which the stateless revisions forbid.
    pub fn lists_may_follow_calls(self) -> bool {
        self.has_handshake()
    }

    /// Whether a client of this revision begins with `initialize`.
    pub fn has_handshake(self) -> bool {
        self < Self::V2026_07_28
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}
