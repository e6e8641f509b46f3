//! How an app's tools differ from its pins.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use mullion_access::PairingFailure;
use mullion_wire::visible;
use serde::Serialize;

use super::compile::CompiledApp;
use crate::pin::{Pin, PinnedTool};

/// How an app's tools differ from its pin or, if it accepts several, from the nearest. It is what a new pin approves.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct PinDiff {
    /// Whether the app has a pin. If not, every tool is new.
    pub pinned: bool,
    /// The [digest](Pin::digest) of the tools as they are now.
    pub digest: String,
    /// The tools that differ, by name.
    pub tools: Vec<ToolDiff>,
    /// The tools whose role a new pin would change.
    pub roles: Vec<RoleChange>,
}

/// A tool that is for another role once it is pinned.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RoleChange {
    /// The local name.
    pub tool: String,
    /// Its role so far, unless the tool is new.
    pub from: Option<String>,
    /// Its role from then on.
    pub to: String,
}

impl std::fmt::Display for RoleChange {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { tool, from, to } = self;
        write!(formatter, "{}: {} -> {to}", visible(tool), from.as_deref().unwrap_or("(new)"))
    }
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
    /// The difference from the nearest of `pins`, without its roles, and that pin. Of two as near, the later counts.
    pub(crate) fn nearest<'p>(pins: &'p [Arc<Pin>], compiled: &CompiledApp) -> (Self, Option<&'p Pin>) {
        // It has the tools that are left out too, so that serving one later is no change.
        let (current, none) = (Pin::of(compiled.listed_tools()), Pin::default());
        let served: HashSet<_> = compiled.catalog.actions().map(|(_, action)| action.name()).collect();
        let unselected: HashSet<_> = compiled.unselected.iter().map(|action| action.name()).collect();
        let is_left_out = |name: &str| {
            !served.contains(name)
                && (unselected.contains(name) || compiled.selections.iter().any(|it| !it.includes(name)))
        };
        let differing = |pin: &Pin| -> BTreeSet<String> {
            let names = pin.0.keys().chain(current.0.keys());
            names
                .filter(|name| pin.0.get(*name) != current.0.get(*name) && !is_left_out(name))
                .cloned()
                .collect()
        };
        let nearest = pins.iter().rev().map(AsRef::as_ref).min_by_key(|pin| differing(pin).len());
        let pin = nearest.unwrap_or(&none);
        let tools = differing(pin).into_iter().map(|name| ToolDiff {
            pinned: pin.0.get(&name).map(indented),
            current: current.0.get(&name).map(indented),
            name,
        });
        let (pinned, digest) = (nearest.is_some(), current.digest());
        (Self { pinned, digest, tools: tools.collect(), roles: Vec::new() }, nearest)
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
