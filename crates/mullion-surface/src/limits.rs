//! Limits on tool definitions.

use serde::{Deserialize, Serialize};

/// Bounds on one tool definition.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// The size of a definition's JSON. 1 MiB by default.
    pub definition_bytes: usize,
    /// How deeply a definition's JSON may nest. 100 by default, and never more than 127.
    pub depth: usize,
    /// Subschemas in an input schema once its references are written out. A million by default.
    pub subschemas: usize,
    /// Backtracking steps of one `pattern` on one value. 100,000 by default.
    pub pattern_steps: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { definition_bytes: 1 << 20, depth: 100, subschemas: 1_000_000, pattern_steps: 100_000 }
    }
}
