//! OpenAPI documents into the reader. The input is a line of arguments, and then the document.

#![no_main]

use mullion_surface::{Action, Limits};

const BASE: &str = "http://api.test/base";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (line, document) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n').unwrap_or(0));
    let arguments = serde_json::from_slice(line).ok();
    for (definition, url) in mullion_openapi::fuzzing::tools(document, BASE, arguments).unwrap_or_default() {
        // The endpoint takes these schemas unchecked, as long as they are within its limits.
        if let Ok(action) = Action::parse(&definition, &Limits::default()) {
            assert!(action.check().is_ok(), "{:?}: {definition}", action.check());
        }
        let is_below = |url: &String| url.strip_prefix(BASE).is_some_and(|rest| rest.starts_with('/'));
        assert!(url.as_ref().is_none_or(is_below), "{url:?}");
    }
});
