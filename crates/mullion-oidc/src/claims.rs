//! Reading a token's claims. One of the wrong type refuses the token, and never counts as absent.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use mullion::TokenError;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The end of the year 9999. Later times would overflow the clocks and timers that they are given to.
const LAST_SECOND: f64 = 253_402_300_799.0;

pub(crate) fn invalid(why: impl Into<String>) -> TokenError {
    TokenError::Invalid(why.into())
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Claims(pub Map<String, Value>);

impl Claims {
    pub fn all(&self) -> &Map<String, Value> {
        &self.0
    }

    pub fn has(&self, path: &str) -> bool {
        find(&self.0, path).is_some()
    }

    pub fn text(&self, path: &str) -> Option<&str> {
        find(&self.0, path)?.as_str()
    }

    /// A claim that is one string or a list of them. Empty if it is absent.
    pub fn list(&self, path: &str) -> Result<Vec<&str>, TokenError> {
        let entries = match find(&self.0, path) {
            None => &[],
            Some(Value::Array(entries)) => entries.as_slice(),
            Some(one) => std::slice::from_ref(one),
        };
        let texts = entries.iter().map(Value::as_str).collect::<Option<_>>();
        texts.ok_or_else(|| invalid(format!("the claim {path} is neither a string nor a list of strings")))
    }

    pub fn time(&self, path: &str) -> Result<Option<SystemTime>, TokenError> {
        let Some(claim) = find(&self.0, path) else { return Ok(None) };
        let seconds = claim.as_f64().filter(|seconds| (0.0..=LAST_SECOND).contains(seconds));
        let time = seconds.and_then(|seconds| UNIX_EPOCH.checked_add(Duration::from_secs_f64(seconds)));
        time.map(Some).ok_or_else(|| invalid(format!("the claim {path} is not a time in seconds")))
    }
}

/// Follows dots into objects. A name may itself hold dots, as a URL does, and a whole name wins.
fn find<'a>(object: &'a Map<String, Value>, path: &str) -> Option<&'a Value> {
    let nested = || {
        let mut splits = path.rmatch_indices('.').map(|(dot, _)| (&path[..dot], &path[dot + 1..]));
        splits.find_map(|(name, rest)| find(object.get(name)?.as_object()?, rest))
    };
    object.get(path).filter(|claim| !claim.is_null()).or_else(nested)
}
