//! Cutting a result, and paging, searching and selecting in it.
//! The input is a line with a path, a line with words to find, and then the result's text.

#![no_main]

use mullion_results::{Document, MIN_LIMIT, Query, QueryError, cut, read};
use mullion_surface::count_tokens;
use mullion_wire::{Object, to_object};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

const LIMIT: usize = MIN_LIMIT + 20;

/// The first block of a reply that is within the limit, and where the following piece starts.
fn piece(reply: &Object) -> (String, Option<usize>) {
    let reply: Value = serde_json::from_str(&reply.to_string()).unwrap();
    let blocks = reply["content"].as_array().unwrap();
    let texts: Vec<_> = blocks.iter().map(|block| block["text"].as_str().unwrap()).collect();
    assert!(texts.iter().map(|text| count_tokens(text)).sum::<usize>() <= LIMIT, "{reply}");
    let next = reply["_meta"]["mullion/result"]["next"].as_u64();
    (texts[0].to_owned(), next.map(|next| next as usize))
}

fn all_pieces(document: &Document, mut query: Query) -> Result<String, QueryError> {
    let mut joined = String::new();
    loop {
        let (text, next) = piece(&read(document, &query, LIMIT)?);
        joined += &text;
        let Some(next) = next else { return Ok(joined) };
        assert!(next > query.offset);
        query.offset = next;
    }
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let mut parts = input.splitn(3, '\n');
    let (Some(path), Some(wanted), Some(text)) = (parts.next(), parts.next(), parts.next()) else { return };
    if text.is_empty() {
        return;
    }

    let result = to_object(&json!({ "content": [{ "type": "text", "text": text }] }));
    if let Some(cut) = cut(&result, LIMIT, "r") {
        let (beginning, next) = piece(&cut.reply);
        let rest = next.map(|offset| all_pieces(&cut.kept[0], Query { offset, ..Query::default() }).unwrap());
        assert_eq!(beginning + &rest.unwrap_or_default(), text);
    }

    let document = Document::new("r".into(), text.into(), 0);
    let query = Query { find: Some(wanted.into()), ..Query::default() };
    if let Ok(reply) = read(&document, &query, LIMIT) {
        assert!(wanted.is_empty() || !text.contains(wanted) || piece(&reply).0 != "Not found.");
    }

    for fields in [Vec::new(), vec![wanted.to_owned()]] {
        let query = Query { path: Some(path.into()), fields, ..Query::default() };
        // Each piece makes the selection again, so only one that fits in a piece is checked.
        if let Ok((selection, None)) = read(&document, &query, LIMIT).map(|reply| piece(&reply)) {
            assert!(serde_json::from_str::<IgnoredAny>(&selection).is_ok(), "{selection}");
        }
    }
});
