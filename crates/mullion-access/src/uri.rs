//! Comparing resource URIs so that another spelling is no way round a deny.

use std::borrow::Cow;

use crate::Keys;

/// A server may decode a URI more than once.
const MAX_DECODINGS: usize = 4;

/// Whether `keys` cover `uri`, as it is written or as a server could read it.
pub(crate) fn covers(keys: &Keys, uri: &str) -> bool {
    keys.contains(uri) || {
        let given = normalize(uri);
        match keys {
            Keys::Whole => true,
            Keys::Key(key) => given == normalize(key),
            // The letter keeps a final slash, and lets `dir/*` cover `dir` itself.
            Keys::Prefix(prefix) => normalize(&format!("{prefix}x"))
                .strip_suffix('x')
                .is_some_and(|prefix| format!("{given}/").starts_with(prefix)),
        }
    }
}

/// In lower case and decoded, with no query, fragment, dot segment or empty segment.
fn normalize(uri: &str) -> String {
    let mut text = Cow::Borrowed(uri.trim().split(['?', '#']).next().unwrap_or_default());
    for _ in 0..MAX_DECODINGS {
        text = percent_encoding::percent_decode_str(&text).decode_utf8_lossy().into_owned().into();
    }
    let text = text.to_lowercase().replace('\\', "/").replace(char::is_control, "");
    let (scheme, rest) = text.split_once(':').unwrap_or(("", &text));
    let rest = if scheme == "file" { rest.strip_prefix("//localhost").unwrap_or(rest) } else { rest };
    let mut segments = Vec::new();
    for segment in rest.split('/') {
        match segment {
            "" | "." => {}
            ".." => _ = segments.pop(),
            _ => segments.push(segment),
        }
    }
    format!("{scheme}:{}", segments.join("/"))
}
