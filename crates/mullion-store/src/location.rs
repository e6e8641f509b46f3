//! Where a store is.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use secrecy::SecretString;

use crate::Error;

/// A store's address: `sqlite:PATH`, `sqlite::memory:` or `postgres://…`. It is displayed with no password.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Location {
    /// A SQLite database that lasts as long as its [`Store`](crate::Store).
    Memory,
    /// A SQLite file. The path is taken as typed: `?`, `#` and `%` are part of it.
    Sqlite(PathBuf),
    /// A PostgreSQL URL.
    Postgres(SecretString),
}

impl Location {
    /// Takes a relative SQLite path to start from `folder`.
    #[must_use]
    pub fn relative_to(self, folder: &Path) -> Self {
        match self {
            Self::Sqlite(path) => Self::Sqlite(folder.join(path)),
            other => other,
        }
    }
}

impl FromStr for Location {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (scheme, rest) = text.split_once(':').unwrap_or_default();
        match (scheme.to_ascii_lowercase().as_str(), rest.strip_prefix("//").unwrap_or(rest)) {
            ("sqlite", "") => Err(Error::Location("a path must follow \"sqlite:\"")),
            ("sqlite", ":memory:") => Ok(Self::Memory),
            ("sqlite", path) => Ok(Self::Sqlite(path.into())),
            ("postgres" | "postgresql", _) if rest.starts_with("//") => Ok(Self::Postgres(text.into())),
            _ => Err(Error::Location("expected \"sqlite:PATH\", \"sqlite::memory:\" or \"postgres://…\"")),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory => f.write_str("sqlite::memory:"),
            Self::Sqlite(path) => write!(f, "sqlite:{}", path.display()),
            // A password that was not escaped can land in any part of a URL.
            Self::Postgres(_) => f.write_str("postgres://…"),
        }
    }
}
