//! What a schema says once its references and combinations are taken into account.

use crate::document::{Document, Node};

/// The most subschemas that are read for one value, which bounds a schema that refers to itself.
const MAX_PARTS: usize = 64;

/// `schema`, and the schemas that a value must also match.
pub(super) fn parts<'d>(document: &'d Document, schema: &'d Node) -> Vec<&'d Node> {
    closure(document, schema, &["allOf"])
}

/// Those, and the ones that it may match.
pub(crate) fn alternatives<'d>(document: &'d Document, schema: &'d Node) -> Vec<&'d Node> {
    closure(document, schema, &["allOf", "anyOf", "oneOf"])
}

fn closure<'d>(document: &'d Document, schema: &'d Node, keywords: &[&str]) -> Vec<&'d Node> {
    let (mut found, mut read) = (vec![schema], 0);
    while let Some(&next) = found.get(read) {
        let combined = keywords.iter().flat_map(|keyword| next.get(keyword).items());
        for part in document.target(next).ok().flatten().into_iter().chain(combined).take(MAX_PARTS) {
            if found.len() < MAX_PARTS && !found.iter().any(|known| std::ptr::eq(*known, part)) {
                found.push(part);
            }
        }
        read += 1;
    }
    found
}

/// Whether the schema itself stands for raw bytes.
pub(crate) fn is_file(schema: &Node) -> bool {
    let is = |keyword, word| schema.get(keyword).as_str() == Some(word);
    let is_raw_media = schema.has("contentMediaType")
        && !schema.has("contentEncoding")
        && !is("contentMediaType", "application/json");
    is("type", "file") || is("format", "binary") || is("contentEncoding", "binary") || is_raw_media
}
