//! Regular expressions that must match a whole string.

use std::fmt;
use std::str::FromStr;

use regex::Regex;

use crate::ConditionError;

/// A regular expression that must match the whole of a string. Matching takes linear time.
#[derive(Debug, Clone)]
pub struct WholeMatch {
    source: String,
    anchored: Regex,
}

impl WholeMatch {
    pub(crate) fn matches(&self, text: &str) -> bool {
        self.anchored.is_match(text)
    }
}

impl FromStr for WholeMatch {
    type Err = ConditionError;

    fn from_str(source: &str) -> Result<Self, ConditionError> {
        // Alone first, so that a stray `)` cannot close the group that anchors it.
        let anchored = Regex::new(source).and_then(|_| Regex::new(&format!(r"\A(?:{source})\z")));
        let anchored = anchored.map_err(|error| {
            let why = error.to_string();
            ConditionError(format!(
                "{source:?} is no regular expression: {}",
                why.lines().last().unwrap_or_default().trim_start_matches("error: ")
            ))
        })?;
        Ok(Self { source: source.to_owned(), anchored })
    }
}

impl PartialEq for WholeMatch {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl Eq for WholeMatch {}

impl fmt::Display for WholeMatch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.source)
    }
}

super::serde_as_text!(WholeMatch);
