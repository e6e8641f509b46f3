//! Paths, and the folders that they may lie in.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use unicode_normalization::UnicodeNormalization;

use crate::ConditionError;

/// A server may decode a path more than once. One that is encoded more deeply than this is refused.
const MAX_DECODINGS: usize = 4;

/// An absolute folder, such as `/srv/docs` or `C:/docs`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Folder(String);

impl Folder {
    /// Whether `path` is this folder or lies in it, however a server reads it. Links cannot be seen.
    pub(crate) fn contains(&self, path: &str) -> bool {
        let mut inner = segments(path);
        is_absolute(path) && segments(&self.0).all(|own| inner.next() == Some(own)) && is_plain(path)
    }
}

/// The first is empty for a path from the root, and a drive's otherwise.
fn segments(path: &str) -> impl Iterator<Item = &str> {
    let all = path.split('/').enumerate();
    all.filter(|(position, segment)| *position == 0 || !matches!(*segment, "" | "."))
        .map(|(_, segment)| segment)
}

/// Two slashes would name another machine on Windows.
fn is_absolute(path: &str) -> bool {
    match path.as_bytes() {
        [b'/', b'/', ..] => false,
        [b'/', ..] => true,
        [drive, b':', b'/', ..] => drive.is_ascii_alphabetic(),
        _ => false,
    }
}

/// Whether no reading of `path` steps out of a folder: as it is, percent-decoded, or with look-alikes replaced.
fn is_plain(path: &str) -> bool {
    let mut reading = Cow::Borrowed(path);
    for _ in 0..MAX_DECODINGS {
        if reading.contains(|it: char| it == '\\' || it.is_control()) || reading.split('/').any(is_special) {
            return false;
        }
        if reading.is_ascii() && !reading.contains('%') {
            return true;
        }
        let Ok(decoded) = percent_decode_str(&reading).decode_utf8() else { return false };
        let next: String = decoded.nfkc().collect();
        if next == reading {
            return !next.to_ascii_lowercase().contains("%u00");
        }
        reading = next.into();
    }
    false
}

/// Windows drops a segment's final spaces, and some servers all from a `;`, `?` or `#` on.
fn is_special(segment: &str) -> bool {
    let name = segment.split([';', '?', '#']).next().unwrap_or_default().trim();
    name == "~" || name.starts_with("..") && name.trim_matches(['.', ' ']).is_empty()
}

impl FromStr for Folder {
    type Err = ConditionError;

    fn from_str(text: &str) -> Result<Self, ConditionError> {
        if is_absolute(text) && is_plain(text) && !text.contains('*') {
            return Ok(Self(text.to_owned()));
        }
        Err(ConditionError(format!(
            "{text:?} is no folder: write an absolute path with forward slashes, and with no `..`, `~` or `*`"
        )))
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

super::serde_as_text!(Folder);
