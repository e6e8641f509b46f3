//! Selecting actions by tag.

use serde::{Deserialize, Serialize};

/// A test on an action's tags. The default admits everything.
///
/// To narrow one filter by another, require both to admit the action.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Filter {
    /// The action must carry all of these.
    pub tags: Vec<String>,
    /// The action must carry at least one of these, unless the list is empty.
    pub any_tag: Vec<String>,
    /// The action must carry none of these.
    pub exclude: Vec<String>,
}

impl Filter {
    /// Also requires all of `tags`.
    #[must_use]
    pub fn tags(mut self, tags: impl IntoIterator<Item: Into<String>>) -> Self {
        self.tags.extend(tags.into_iter().map(Into::into));
        self
    }

    /// Adds to the tags of which one is required.
    #[must_use]
    pub fn any_tag(mut self, tags: impl IntoIterator<Item: Into<String>>) -> Self {
        self.any_tag.extend(tags.into_iter().map(Into::into));
        self
    }

    /// Also rules out each of `tags`.
    #[must_use]
    pub fn exclude(mut self, tags: impl IntoIterator<Item: Into<String>>) -> Self {
        self.exclude.extend(tags.into_iter().map(Into::into));
        self
    }

    /// Whether an action with these tags passes.
    pub fn admits(&self, tags: &[impl AsRef<str>]) -> bool {
        let carried = |wanted: &String| tags.iter().any(|tag| tag.as_ref() == wanted);
        self.tags.iter().all(carried)
            && (self.any_tag.is_empty() || self.any_tag.iter().any(carried))
            && !self.exclude.iter().any(carried)
    }

    /// Whether the filter admits everything.
    pub fn is_empty(&self) -> bool {
        self.tags.is_empty() && self.any_tag.is_empty() && self.exclude.is_empty()
    }
}
