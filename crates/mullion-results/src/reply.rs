//! The parts that every reply about a kept document has.

use std::ops::Range;

use mullion_wire::{Json, Object, to_json};
use serde::Serialize;
use serde_json::json;

use crate::document::{Document, Format};

const META_KEY: &str = "mullion/result";

#[derive(Serialize)]
struct Meta<'a> {
    id: &'a str,
    bytes: usize,
    tokens: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<usize>,
}

pub(crate) fn text_block(text: &str) -> Json {
    to_json(&json!({ "type": "text", "text": text }))
}

impl Document {
    /// Says in the `_meta` of `result` that it holds a piece of this document, and where the following one starts.
    pub(crate) fn mark(&self, result: &mut Object, next: Option<usize>) {
        let mut meta: Object = result.read("_meta").unwrap_or_default();
        meta.set(
            META_KEY,
            to_json(&Meta { id: &self.id, bytes: self.text.len(), tokens: self.tokens, next }),
        );
        result.set("_meta", to_json(&meta));
    }

    /// Where its text is JSON.
    pub(crate) fn json_span(&self) -> Option<&Range<usize>> {
        match &self.format {
            Format::Json(span) | Format::JsonSequence(span) => Some(span),
            Format::Table(_) | Format::Text => None,
        }
    }
}
