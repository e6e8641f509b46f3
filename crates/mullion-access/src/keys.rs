//! Parts of a tree, and name patterns.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::names::{NameError, serde_as_text};

/// Which keys of a tree are meant.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Keys {
    /// All of them.
    #[default]
    Whole,
    /// Those that start with this text.
    Prefix(String),
    /// This one.
    Key(String),
}

impl Keys {
    /// Whether `key` is among them.
    pub fn contains(&self, key: &str) -> bool {
        match self {
            Self::Whole => true,
            Self::Prefix(prefix) => key.starts_with(prefix.as_str()),
            Self::Key(own) => own == key,
        }
    }

    /// The key at which the gate is asked about all of them: the key, the prefix, or the empty key.
    pub fn representative(&self) -> &str {
        match self {
            Self::Whole => "",
            Self::Prefix(text) | Self::Key(text) => text,
        }
    }

    pub(crate) fn covers(&self, other: &Keys) -> bool {
        match self {
            Self::Key(_) => self == other,
            _ => self.contains(other.representative()),
        }
    }

    /// Writes these keys of `tree`.
    pub(crate) fn fmt_in(&self, tree: &dyn fmt::Display, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole => write!(f, "{tree}"),
            Self::Prefix(prefix) => write!(f, "prefix {prefix:?} of {tree}"),
            Self::Key(key) => write!(f, "key {key:?} of {tree}"),
        }
    }
}

/// A whole name, or a name's start followed by `*`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pattern(Keys);

impl Pattern {
    /// Whether `name` matches.
    pub fn matches(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    /// The names that match, as keys of a tree.
    pub fn as_keys(&self) -> &Keys {
        &self.0
    }

    /// Greater for the narrower of two patterns that match one name.
    pub(crate) fn specificity(&self) -> (usize, bool) {
        (self.0.representative().len(), matches!(self.0, Keys::Key(_)))
    }
}

impl From<Pattern> for Keys {
    fn from(pattern: Pattern) -> Self {
        pattern.0
    }
}

impl FromStr for Pattern {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        match text.split_once('*') {
            None if text.is_empty() => Err(NameError::new("pattern", text, "it is empty")),
            None => Ok(Self(Keys::Key(text.into()))),
            Some((prefix, "")) => Ok(Self(Keys::Prefix(prefix.into()))),
            Some(_) => Err(NameError::new("pattern", text, "a * may stand only at the end")),
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let star = if matches!(self.0, Keys::Key(_)) { "" } else { "*" };
        write!(f, "{}{star}", self.0.representative())
    }
}

serde_as_text!(Pattern);
