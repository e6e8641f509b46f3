//! The group that another Mullion lists an action in. It tells only a gateway that asks.

use serde::{Deserialize, Serialize};

use crate::json::{Json, Object};

/// The key in a definition's `_meta`.
const KEY: &str = "mullion/group";

/// How the server that an action comes from shows it to its other clients.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Origin {
    /// The name of the whole group.
    pub tool: String,
    /// The field that chooses the action there.
    pub discriminator: String,
    /// That field's value.
    pub selector: String,
    /// What the group is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The action's other names, narrowest first: as authored, of the part that lists it, and of the group.
    pub aliases: Vec<String>,
}

impl Origin {
    pub(super) fn from_meta(meta: &Json) -> Option<Self> {
        serde_json::from_str(meta.get(KEY)?.to_raw().get()).ok()
    }

    pub(crate) fn add_to(&self, definition: &mut Object) {
        let mut meta = definition.shift_remove("_meta").unwrap_or_default().expand().into_object();
        let origin = serde_json::value::to_raw_value(self).and_then(|raw| Json::parse(&raw));
        meta.insert(KEY.to_owned(), origin.unwrap_or_default());
        definition.insert("_meta".to_owned(), Json::Object(meta));
    }

    pub(super) fn remove_from(definition: &mut Object) {
        let Some(meta) = definition.get_mut("_meta") else { return };
        let mut rest = std::mem::take(meta).expand().into_object();
        rest.shift_remove(KEY);
        if rest.is_empty() {
            definition.shift_remove("_meta");
        } else {
            *meta = Json::Object(rest);
        }
    }
}
