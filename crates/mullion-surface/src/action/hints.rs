//! What an action declares about its effects.

use serde::{Deserialize, Serialize};

use crate::json::Json;

/// A tool's behavioural annotations. `None` is what was not declared. Serialises as MCP spells them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Hints {
    /// It changes nothing.
    #[serde(rename = "readOnlyHint", default, skip_serializing_if = "Option::is_none")]
    pub read_only: Option<bool>,
    /// It may overwrite or delete. Clients assume so unless told otherwise.
    #[serde(rename = "destructiveHint", default, skip_serializing_if = "Option::is_none")]
    pub destructive: Option<bool>,
    /// Repeating a call has no further effect.
    #[serde(rename = "idempotentHint", default, skip_serializing_if = "Option::is_none")]
    pub idempotent: Option<bool>,
    /// It reaches outside a closed domain. Clients assume so unless told otherwise.
    #[serde(rename = "openWorldHint", default, skip_serializing_if = "Option::is_none")]
    pub open_world: Option<bool>,
}

impl Hints {
    pub(crate) const KEYS: [&str; 4] = ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"];

    /// Whether the action declares that it changes nothing.
    pub fn is_read_only(self) -> bool {
        self.read_only == Some(true)
    }

    pub(crate) fn from_annotations(annotations: &Json) -> Self {
        let [read_only, destructive, idempotent, open_world] =
            Self::KEYS.map(|key| annotations.get(key).and_then(Json::as_bool));
        Self { read_only, destructive, idempotent, open_world }
    }

    pub(crate) fn to_annotations(self) -> Option<Json> {
        let values = [self.read_only, self.destructive, self.idempotent, self.open_world];
        let declared = Self::KEYS
            .into_iter()
            .zip(values)
            .filter_map(|(key, value)| Some((key.into(), Json::Bool(value?))));
        (self != Self::default()).then(|| Json::Object(declared.collect()))
    }

    /// The hints of a tool that may do what either does. Safety holds only if both declare it.
    pub(crate) fn or(self, other: Self) -> Self {
        let join = |safe: bool, left: Option<bool>, right: Option<bool>| {
            if left == Some(!safe) || right == Some(!safe) { Some(!safe) } else { left.and(right) }
        };
        Self {
            read_only: join(true, self.read_only, other.read_only),
            destructive: join(false, self.destructive, other.destructive),
            idempotent: join(true, self.idempotent, other.idempotent),
            open_world: join(false, self.open_world, other.open_world),
        }
    }

    /// The hints in words, without the protocol's defaults and what being read-only implies.
    pub(crate) fn words(self) -> Vec<&'static str> {
        let words = [
            (self.is_read_only(), "readonly"),
            (self.destructive == Some(true), "destructive"),
            (self.destructive == Some(false) && !self.is_read_only(), "additive"),
            (self.idempotent == Some(true) && !self.is_read_only(), "idempotent"),
            (self.open_world == Some(false), "closed-world"),
        ];
        words.into_iter().filter_map(|(holds, word)| holds.then_some(word)).collect()
    }
}
