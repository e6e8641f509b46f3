//! Masking JSON, so that it stays JSON and all else keeps its bytes.

use std::fmt::Write;
use std::iter;
use std::ops::Range;

use mullion_wire::{Json, Object, string_end};
use serde_json::value::RawValue;

use super::masker::{MASK, Masker, Replacement, Span};

impl Masker {
    /// Masks the strings and keys of `json`. A number that holds a secret becomes the string `"[secret]"`.
    pub fn json(&self, json: &mut Json) {
        if let Some(masked) = self.masked_json(json.get()) {
            *json = masked;
        }
    }

    /// The same, for an object that has been opened.
    pub fn object(&self, object: &mut Object) {
        if self.is_empty() {
            return;
        }
        // Masked as a whole, since a value may be a secret only beside its name.
        let mut whole = String::with_capacity(object.size());
        let _ = write!(whole, "{object}");
        if let Some(masked) = self.masked_json(&whole) {
            *object = Object::parse(&masked).unwrap_or_default();
        }
    }

    fn masked_json(&self, json: &str) -> Option<Json> {
        let spans = self.json_spans(json);
        (!spans.is_empty()).then(|| RawValue::from_string(replace(json, &spans)).unwrap_or_default())
    }
}

/// Replaces the parts of `spans` that lie in strings and numbers.
fn replace(json: &str, mut spans: &[Span]) -> String {
    let (mut masked, mut done) = (String::with_capacity(json.len()), 0);
    let mut skip = |masked: &mut String, secret: Range<usize>| {
        masked.push_str(json.get(done..secret.start).unwrap_or_default());
        done = secret.end;
    };
    for scalar in scalars(json.as_bytes()) {
        let (Scalar::String(range) | Scalar::Number(range)) = &scalar;
        while let [passed, rest @ ..] = spans
            && passed.end <= range.start
        {
            spans = rest;
        }
        for span in spans.iter().take_while(|span| span.start < range.end) {
            if let Scalar::Number(number) = &scalar {
                skip(&mut masked, number.clone());
                masked.push_str(&format!("\"{MASK}\""));
                break;
            }
            let part = span.start.max(range.start)..span.end.min(range.end);
            let replacement =
                if part == (span.start..span.end) { span.replacement } else { Replacement::Mask };
            skip(&mut masked, part);
            replacement.write(&mut masked);
        }
    }
    skip(&mut masked, json.len()..json.len());
    masked
}

enum Scalar {
    /// What is between the quotes.
    String(Range<usize>),
    Number(Range<usize>),
}

/// The strings and numbers of valid JSON, in order.
fn scalars(json: &[u8]) -> impl Iterator<Item = Scalar> {
    let mut at = 0;
    iter::from_fn(move || {
        let start = at + json.get(at..)?.iter().position(|byte| matches!(byte, b'"' | b'-' | b'0'..=b'9'))?;
        at = start + 1;
        if json[start] != b'"' {
            at += json[at..]
                .iter()
                .take_while(|it| matches!(it, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-'))
                .count();
            return Some(Scalar::Number(start..at));
        }
        at = string_end(json, at);
        Some(Scalar::String(start + 1..at - 1))
    })
}
