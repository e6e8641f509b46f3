//! The settings that decide how an app's actions appear.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// A word that is none of a setting's values.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("unknown value `{found}`, expected one of: {}", expected.join(", "))]
pub struct UnknownChoice {
    found: String,
    expected: &'static [&'static str],
}

/// Declares a setting whose values are words, read in any letter case.
macro_rules! choices {
    ($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "lowercase", try_from = "String")]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$meta])* $variant,)+
        }

        impl $name {
            /// Every value.
            pub const ALL: &'static [Self] = &[$(Self::$variant),+];

            /// The value as it is spelled in a config file.
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl FromStr for $name {
            type Err = UnknownChoice;

            fn from_str(word: &str) -> Result<Self, UnknownChoice> {
                let known = Self::ALL.iter().find(|value| value.as_str().eq_ignore_ascii_case(word));
                known.copied().ok_or_else(|| UnknownChoice { found: word.to_owned(), expected: &[$($word),+] })
            }
        }

        impl TryFrom<String> for $name {
            type Error = UnknownChoice;

            fn try_from(word: String) -> Result<Self, UnknownChoice> {
                word.parse()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

choices! {
    /// How actions are laid out as tools.
    Form {
        /// A namespace that declares several actions is grouped, and the rest is flat.
        #[default]
        Authored = "authored",
        /// A tool for each action.
        Flat = "flat",
        /// A tool for each namespace, with every action's full definition.
        Grouped = "grouped",
        /// A tool for each namespace, with a line for each action.
        Brief = "brief",
        /// No tools: actions are found and called through built-ins.
        Search = "search",
    }
}

impl Form {
    /// Whether full definitions are left out of the list, to be fetched when they are needed.
    pub const fn is_on_demand(self) -> bool {
        matches!(self, Self::Brief | Self::Search)
    }
}

choices! {
    /// Whether a group is divided by what its actions may do.
    Split {
        /// One tool for the group.
        #[default]
        None = "none",
        /// `…_read` for read-only actions and `…_write` for the others.
        Safety = "safety",
    }
}

choices! {
    /// Which characters a wire name may hold.
    Names {
        /// Letters, digits, `_` and `-`.
        #[default]
        Portable = "portable",
        /// Those and the dot.
        Exact = "exact",
    }
}

/// What an author says of a namespace as a whole.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Namespace {
    /// Such as `support.tickets`. The empty name stands for the actions that have no namespace.
    pub name: String,
    /// Opens the description of the namespace's tool.
    pub description: Option<String>,
    /// Replaces [`Options::discriminator`] for this namespace.
    pub discriminator: Option<String>,
    /// Writes this namespace's action table in TOON, whatever the view says.
    pub toon: bool,
}

impl Namespace {
    /// A namespace with nothing but a name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

/// Gathers actions that have no namespace into one, by name. Their flat names do not change.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct NamespacePattern {
    /// The namespace to gather them in.
    pub namespace: String,
    /// Local names, each whole or with a final `*`.
    pub patterns: Vec<String>,
}

impl NamespacePattern {
    /// Gathers the actions that match `patterns` in `namespace`.
    pub fn new(namespace: impl Into<String>, patterns: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { namespace: namespace.into(), patterns: patterns.into_iter().map(Into::into).collect() }
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        self.patterns.iter().any(|pattern| match pattern.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => name == pattern,
        })
    }
}

/// The size past which a group is divided into parts. The default suits every known client.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct PartLimits {
    /// Characters in a part's description.
    pub description: usize,
    /// Bytes in a part's input schema.
    pub schema: usize,
}

impl PartLimits {
    /// At most so many characters of description, and bytes of schema.
    pub const fn new(description: usize, schema: usize) -> Self {
        Self { description, schema }
    }
}

impl Default for PartLimits {
    fn default() -> Self {
        Self { description: 2048, schema: 5000 }
    }
}

/// One app's settings.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Options {
    /// The form of [`Catalog::view`](crate::Catalog::view).
    pub form: Form,
    /// Whether that view writes action tables in TOON.
    pub toon: bool,
    /// Whether groups are divided into reading and writing.
    pub split: Split,
    /// Joins a namespace and an action in a flat name.
    pub separator: String,
    /// The field of a grouped tool that selects the action.
    pub discriminator: String,
    /// The characters allowed in wire names.
    pub names: Names,
    /// The longest wire name, slug included. A shortened name always keeps its slug and its hash.
    pub max_name_length: usize,
    /// Removed from the front of local names that have no namespace.
    pub strip_prefix: Option<String>,
    /// Namespaces for actions that have none. The first match wins.
    pub namespaces: Vec<NamespacePattern>,
    /// Groups that are larger than this are divided into parts. `None` leaves them whole.
    pub parts: Option<PartLimits>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            form: Form::default(),
            toon: false,
            split: Split::default(),
            separator: "_".to_owned(),
            discriminator: "action".to_owned(),
            names: Names::default(),
            max_name_length: 64,
            strip_prefix: None,
            namespaces: Vec::new(),
            parts: Some(PartLimits::default()),
        }
    }
}
