//! Adding a note to a tool's result.

use mullion_wire::{Json, Object, to_json};
use serde_json::json;

/// Adds a last block to a tool's result.
pub(super) fn append_text(result: &mut Object, text: &str) {
    let mut blocks: Vec<Json> = result.read("content").unwrap_or_default();
    blocks.push(to_json(&json!({ "type": "text", "text": text })));
    result.set("content", to_json(&blocks));
}
