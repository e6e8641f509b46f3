//! Pins: an app's tool definitions as an administrator approved them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use mullion_access::PairingFailure;
use mullion_surface::Action;
use mullion_wire::{Json, Object, to_json, visible};
use serde::Serialize;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::compile::CompiledApp;

/// Each pinned tool, by local name.
pub(crate) type Pin = BTreeMap<String, PinnedTool>;

#[derive(Debug, Clone)]
pub(crate) struct PinnedTool {
    pub digest: [u8; 32],
    pub definition: String,
}

impl PinnedTool {
    fn of(action: &Action) -> Self {
        let definition = sorted(action.definition()).get().to_owned();
        Self { digest: Sha256::digest(&definition).into(), definition }
    }
}

/// Whether `pin` has the action as it is defined.
pub(crate) fn passes(pin: &Pin, action: &Action) -> bool {
    pin.get(action.name()).is_some_and(|pinned| pinned.digest == PinnedTool::of(action).digest)
}

/// The pin that the app would pass. It has the tools that are left out too, so that serving one later is no change.
pub(crate) fn pin_of(compiled: &CompiledApp) -> Pin {
    compiled.listed_tools().map(|action| (action.name().to_owned(), PinnedTool::of(action))).collect()
}

/// The same JSON with each object's keys in order: some servers list them differently at each start.
fn sorted(json: &RawValue) -> Json {
    if let Ok(object) = Object::parse(json) {
        to_json(&object.iter().map(|(key, value)| (key, sorted(value))).collect::<BTreeMap<_, _>>())
    } else if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json.get()) {
        to_json(&items.into_iter().map(sorted).collect::<Vec<_>>())
    } else {
        serde_json::from_str::<String>(json.get()).map_or_else(|_| json.to_owned(), |text| to_json(&text))
    }
}

/// How an app's tools differ from its pin.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct PinDiff {
    /// The tools that differ, by name.
    pub tools: Vec<ToolDiff>,
}

/// One tool that differs from its pin. Each definition is indented JSON, with its keys in order and invisible
/// characters escaped.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ToolDiff {
    /// The local name.
    pub name: String,
    /// The definition as it was pinned, unless the tool is new.
    pub pinned: Option<String>,
    /// The definition as it is now, unless the tool is gone.
    pub current: Option<String>,
}

impl PinDiff {
    pub(crate) fn new(pin: &Pin, compiled: &CompiledApp) -> Self {
        let current = pin_of(compiled);
        let names: BTreeSet<_> = pin.keys().chain(current.keys()).collect();
        let served: HashSet<_> = compiled.catalog.actions().map(|(_, action)| action.name()).collect();
        let is_left_out =
            |name: &str| !served.contains(name) && compiled.selections.iter().any(|it| !it.includes(name));
        let differing = names.into_iter().filter(|name| !is_left_out(name)).filter_map(|name| {
            let (pinned, current) = (pin.get(name), current.get(name));
            let differs = pinned.map(|tool| &tool.digest) != current.map(|tool| &tool.digest);
            differs.then(|| ToolDiff {
                name: name.clone(),
                pinned: pinned.map(indented),
                current: current.map(indented),
            })
        });
        Self { tools: differing.collect() }
    }

    pub(super) fn causes(&self) -> Vec<String> {
        let cause = |ToolDiff { name, pinned, current }: &ToolDiff| match (pinned, current) {
            (None, _) => format!("{} in the pin", PairingFailure::NotDeclared(name.clone())),
            (_, None) => format!("{} since it was pinned", PairingFailure::NotImplemented(name.clone())),
            _ => format!("tool {name:?} has changed since it was pinned"),
        };
        self.tools.iter().map(cause).collect()
    }
}

fn indented(tool: &PinnedTool) -> String {
    let value = serde_json::from_str::<serde_json::Value>(&tool.definition);
    visible(&value.map_or_else(|_| tool.definition.clone(), |value| format!("{value:#}"))) + "\n"
}

/// A unified diff for each tool.
#[cfg(feature = "store")]
impl std::fmt::Display for PinDiff {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for ToolDiff { name, pinned, current } in &self.tools {
            let change =
                pinned.as_ref().map_or("added", |_| current.as_ref().map_or("removed", |_| "changed"));
            let diff = similar::TextDiff::from_lines(
                pinned.as_deref().unwrap_or(""),
                current.as_deref().unwrap_or(""),
            );
            write!(formatter, "{change}: {name}\n{}", diff.unified_diff())?;
        }
        Ok(())
    }
}
