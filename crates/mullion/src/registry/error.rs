//! What can go wrong while a registry is put together.

use std::fmt;
use std::panic::Location;

type Place = &'static Location<'static>;

/// A mistake in a registry. It names the line that made it.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RegistryError {
    /// Two things of one kind have the same name.
    #[error("the {kind} `{name}` is registered twice: at {first} and at {second}")]
    Duplicate {
        /// `action`, `prompt`, `resource` or `workflow`.
        kind: &'static str,
        /// The name that they share.
        name: String,
        /// Where the first was made.
        first: Place,
        /// Where the second was made.
        second: Place,
    },
    /// Two routers give one namespace different discriminators.
    #[error("the namespace `{namespace}` has two discriminators: `{}` at {} and `{}` at {}", first.0, first.1, second.0, second.1)]
    Discriminators {
        /// The namespace.
        namespace: String,
        /// The first discriminator, and where its router was made.
        first: (String, Place),
        /// The second discriminator, and where its router was made.
        second: (String, Place),
    },
    /// Something cannot be served as it is declared.
    #[error("`{name}` at {place}: {cause}")]
    Invalid {
        /// Its name.
        name: String,
        /// Where it was made.
        place: Place,
        /// What is wrong.
        cause: String,
    },
}

impl RegistryError {
    pub(crate) fn invalid(name: &str, place: Place, cause: impl ToString) -> Self {
        Self::Invalid { name: name.to_owned(), place, cause: cause.to_string() }
    }
}

/// As `Display`, since `main` prints this form.
impl fmt::Debug for RegistryError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
