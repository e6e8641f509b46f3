//! Paths, URLs and numbers into a guard's conditions.

#![no_main]

use std::sync::LazyLock;

use mullion_guard::{Condition, Fitted, Guard, Identity};
use percent_encoding::percent_decode_str;
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};
use url::Url;

static UNDER: LazyLock<Fitted> =
    LazyLock::new(|| fitted("string", Condition::new().under(["/srv/docs".parse().unwrap()])));
static HOSTS: LazyLock<Fitted> = LazyLock::new(|| {
    fitted("string", Condition::new().hosts(["a.test".parse().unwrap(), "*.b.test".parse().unwrap()]))
});
static BOUNDS: LazyLock<Fitted> = LazyLock::new(|| fitted("number", Condition::new().min(-5).max(100)));

fn fitted(kind: &str, condition: Condition) -> Fitted {
    let schema = json!({ "type": "object", "properties": { "value": { "type": kind } } });
    Guard::new("app".parse().unwrap()).argument("value", condition).fit(&schema).unwrap()
}

fn allows(guard: &Fitted, value: &RawValue) -> bool {
    let arguments = RawValue::from_string(format!(r#"{{"value":{value}}}"#)).unwrap();
    guard.check(&arguments, &Identity::new("user", "default")).is_empty()
}

/// As a file system reads it, with either kind of slash.
fn is_in_folder(path: &str) -> bool {
    let mut segments = Vec::new();
    for segment in path.split(['/', '\\']) {
        match segment {
            "" | "." => {}
            ".." => _ = segments.pop(),
            _ => segments.push(segment),
        }
    }
    path.starts_with('/') && segments.starts_with(&["srv", "docs"])
}

fn is_allowed_host(host: &str) -> bool {
    let host = host.trim_end_matches('.').to_ascii_lowercase();
    host == "a.test" || host.ends_with(".b.test")
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let string = to_raw_value(text).unwrap();
    if allows(&UNDER, &string) {
        let mut reading = text.to_owned();
        for _ in 0..8 {
            assert!(is_in_folder(&reading) && !reading.contains('\0'), "{reading:?}");
            reading = percent_decode_str(&reading).decode_utf8_lossy().into_owned();
        }
    }

    if allows(&HOSTS, &string) {
        let url = Url::parse(text).unwrap();
        assert!(matches!(url.scheme(), "http" | "https") && url.username().is_empty());
        assert!(is_allowed_host(url.host_str().unwrap()), "{url}");
        // A parser of RFC 3986 must find the same host as one of the WHATWG's standard.
        if let Ok(uri) = text.parse::<http::Uri>() {
            assert!(uri.host().is_some_and(is_allowed_host), "{uri}");
        }
    }

    // Rounding keeps the order, so a float tells the verdict except at the bounds themselves.
    if let (Ok(raw), Ok(number)) = (serde_json::from_str::<&RawValue>(text), text.parse::<f64>()) {
        if allows(&BOUNDS, raw) {
            assert!((-5.0..=100.0).contains(&number));
        } else {
            // An exponent that is too long to read is refused.
            assert!(number <= -5.0 || number >= 100.0 || number == 0.0);
        }
    }
});
