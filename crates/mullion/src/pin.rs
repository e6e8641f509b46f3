//! Pins: an app's tool definitions as someone approved them.

use std::collections::BTreeMap;

use mullion_surface::Action;
use mullion_wire::{Json, Object, to_json};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

/// JSON that is nested deeper than this counts as it is written, which bounds the recursion.
const MAX_SORTED_DEPTH: usize = 256;

/// One version of an app's tool definitions. As JSON it is an object of them, by local name.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Pin(pub(crate) BTreeMap<String, PinnedTool>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct PinnedTool {
    pub digest: [u8; 32],
    pub definition: String,
}

impl PinnedTool {
    fn of(definition: &RawValue) -> Self {
        let definition = to_json(&Sorted { json: definition, depth: 0 }).get().to_owned();
        Self { digest: Sha256::digest(&definition).into(), definition }
    }
}

impl Pin {
    pub(crate) fn of<'a>(actions: impl Iterator<Item = &'a Action>) -> Self {
        let mut pin = Self::default();
        pin.0.extend(actions.map(|action| (action.name().to_owned(), PinnedTool::of(action.definition()))));
        pin
    }

    /// The SHA-256 that stands for all its definitions, in hexadecimal.
    pub fn digest(&self) -> String {
        format!("{:x}", Sha256::digest(self.0.values().flat_map(|tool| tool.digest).collect::<Vec<_>>()))
    }

    /// The definitions, as a server would list them.
    pub fn definitions(&self) -> impl Iterator<Item = Json> {
        self.0.values().filter_map(|tool| RawValue::from_string(tool.definition.clone()).ok())
    }

    /// Whether it has the action as it is defined.
    pub(crate) fn passes(&self, action: &Action) -> bool {
        self.0.get(action.name()).is_some_and(|pinned| *pinned == PinnedTool::of(action.definition()))
    }

    /// The pinned tools, under the loosest limits, since they were served once.
    #[cfg(feature = "store")]
    pub(crate) fn actions(&self) -> Vec<Action> {
        let mut limits = mullion_surface::Limits::default();
        (limits.definition_bytes, limits.depth, limits.subschemas) = (usize::MAX, usize::MAX, usize::MAX);
        self.definitions().filter_map(|definition| Action::parse(&definition, &limits).ok()).collect()
    }
}

impl Serialize for Pin {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let definitions = self.0.iter().map(|(name, tool)| {
            Ok((name, Sorted { json: serde_json::from_str(&tool.definition)?, depth: 0 }))
        });
        serializer.collect_map(definitions.collect::<serde_json::Result<Vec<_>>>().map_err(S::Error::custom)?)
    }
}

impl<'de> Deserialize<'de> for Pin {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let definitions = BTreeMap::<String, Json>::deserialize(deserializer)?;
        Ok(Self(definitions.into_iter().map(|(name, it)| (name, PinnedTool::of(&it))).collect()))
    }
}

/// The same JSON with each object's keys in order: some servers list them differently at each start.
struct Sorted<'a> {
    json: &'a RawValue,
    depth: usize,
}

impl Serialize for Sorted<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (json, depth) = (self.json, self.depth + 1);
        if depth > MAX_SORTED_DEPTH {
            json.serialize(serializer)
        } else if let Ok(object) = Object::parse(json) {
            let mut members = BTreeMap::new();
            members.extend(object.iter().map(|(key, json)| (key, Sorted { json, depth })));
            members.serialize(serializer)
        } else if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json.get()) {
            serializer.collect_seq(items.into_iter().map(|json| Sorted { json, depth }))
        } else if let Ok(text) = serde_json::from_str::<String>(json.get()) {
            text.serialize(serializer)
        } else {
            json.serialize(serializer)
        }
    }
}
