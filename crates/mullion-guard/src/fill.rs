//! Filling in the arguments that are not the caller's to give.

use indexmap::IndexMap;
use serde_json::value::{RawValue, to_raw_value};

use crate::check::filled_value;
use crate::fit::{Fitted, Node};
use crate::identity::Identity;
use crate::values::{items, members};

impl Fitted {
    /// The arguments with each `fixed` and `from` one that is missing, or `None` if there is nothing to add.
    ///
    /// A value that the caller gave stays, for [`check`](Self::check) to judge.
    pub fn fill(&self, arguments: &RawValue, caller: &Identity<'_>) -> Option<Box<RawValue>> {
        fill(&self.root, Some(arguments), caller)
    }
}

/// The new value for the place of `node`, if it must change.
fn fill(node: &Node, value: Option<&RawValue>, caller: &Identity<'_>) -> Option<Box<RawValue>> {
    if !node.any(&|condition| condition.fixed.is_some() || condition.from.is_some()) {
        return None;
    }
    let value = value.filter(|value| value.get() != "null");
    if let Some(own) = node.condition.as_ref().and_then(|condition| filled_value(node, condition, caller)) {
        return to_raw_value(&own).ok().filter(|_| value.is_none());
    }
    if let Some(items) = value.and_then(items) {
        let filled: Vec<_> = items.iter().map(|item| fill(node, Some(item), caller)).collect();
        let merged = filled.iter().zip(items).map(|(new, old)| new.as_deref().unwrap_or(old));
        return filled.iter().any(Option::is_some).then(|| to_raw_value(&merged.collect::<Vec<_>>()).ok())?;
    }
    let mut object: IndexMap<_, _> = match value {
        Some(value) => members(value)?.into_iter().collect(),
        None if node.takes_single => IndexMap::new(),
        None => return None,
    };
    let children = node.children.iter();
    let added = children
        .filter_map(|(key, child)| Some((key, fill(child, object.get(key.as_str()).copied(), caller)?)));
    let added: Vec<_> = added.collect();
    object.extend(added.iter().map(|(key, value)| (key.as_str().into(), &**value)));
    (!added.is_empty()).then(|| to_raw_value(&object).ok())?
}
