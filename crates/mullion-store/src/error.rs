//! What can go wrong. No message holds a password, a key or a stored value.

use std::io;
use std::path::{Path, PathBuf};

use mullion_access::Slug;

/// The result of a store operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of the store. Its message is complete without its source.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The store's address cannot be used.
    #[error("bad store address: {0}")]
    Location(&'static str),
    /// The file is not a Mullion store. It was left as it is.
    #[error("the store's file is not a Mullion store")]
    NotAStore,
    /// There is no store at the address, and none was to be made.
    #[error("there is no store there")]
    NoStore,
    /// An import needs an empty store. This one was left as it is.
    #[error("the store is not empty: its table {0} has rows")]
    NotEmpty(&'static str),
    /// An export could not be written, or is not whole, so that nothing of it was imported.
    #[error("{0}")]
    BadExport(String),
    /// A newer Mullion wrote the store. It was left as it is.
    #[error("the store has format {found}, and this Mullion reads up to {supported}: use a newer Mullion")]
    Newer {
        /// The store's format.
        found: i64,
        /// The newest format that this build knows.
        supported: i64,
    },
    /// There was no room for a write. All that was acknowledged before is intact.
    #[error("the store's disk is full, so nothing was written: free some space and try again")]
    DiskFull,
    /// The database did not answer in time. A write may or may not have taken effect.
    #[error("the store did not answer in time")]
    Timeout,
    /// A change names something that does not exist, so none of its commit was made.
    #[error("the store holds no {0}")]
    NotFound(String),
    /// A change could never take effect, so none of its commit was made.
    #[error("{0}")]
    Invalid(String),
    /// A tenant's admin tried to remove a record of this kind that is not the tenant's own. None of its commit was made.
    #[error("that {0} was set by a cluster admin, and only one can remove it")]
    SetByCluster(&'static str),
    /// A key or value is past its limit.
    #[error("the {what} has {size} bytes, and the limit is {limit}")]
    TooLarge {
        /// What is too large.
        what: &'static str,
        /// Its size.
        size: usize,
        /// The largest size allowed.
        limit: usize,
    },
    /// A secret does not open with the key that was given.
    #[error(
        "a stored secret of {0} cannot be decrypted: the server's secret has changed, or the store was altered"
    )]
    Undecryptable(Slug),
    /// PostgreSQL has no place for a generated server secret.
    #[error("a PostgreSQL store needs a server secret in the configuration, the same on every replica")]
    SecretRequired,
    /// The store holds something that cannot be read.
    #[error("the store is damaged: {0}")]
    Corrupt(String),
    /// One of the store's files cannot be made or read.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// Anything else that the database or the system reports.
    #[error("the store failed: {0}")]
    Other(Cause),
}

/// What a database or the system reported.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Cause {
    message: String,
    sqlite_code: Option<i32>,
}

impl Error {
    pub(crate) fn other(cause: impl ToString) -> Self {
        Self::Other(Cause { message: cause.to_string(), sqlite_code: None })
    }

    pub(crate) fn corrupt(cause: impl ToString) -> Self {
        Self::Corrupt(cause.to_string())
    }

    pub(crate) fn file(path: &Path, cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DiskFull,
            _ => Self::File { path: path.into(), cause },
        }
    }

    pub(crate) fn sqlite_code(&self) -> Option<i32> {
        if let Self::Other(cause) = self { cause.sqlite_code } else { None }
    }

    /// Whether another process held SQLite's lock for too long.
    pub(crate) fn is_busy(&self) -> bool {
        const SQLITE_BUSY: i32 = 5;
        self.sqlite_code().is_some_and(|code| code & 0xff == SQLITE_BUSY)
    }

    /// Not a `From`, which would make the driver's version part of the public API.
    pub(crate) fn database(error: sqlx::Error) -> Self {
        const SQLITE_CORRUPT: &str = "11";
        const SQLITE_FULL: &str = "13";
        const SQLITE_NOTADB: &str = "26";
        const SQLITE_IOERR_SHMSIZE: &str = "4874";
        const POSTGRES_DISK_FULL: &str = "53100";
        match error {
            sqlx::Error::PoolTimedOut => Self::Timeout,
            sqlx::Error::Database(error) => match error.code().as_deref() {
                Some(SQLITE_FULL | SQLITE_IOERR_SHMSIZE | POSTGRES_DISK_FULL) => Self::DiskFull,
                Some(SQLITE_NOTADB) => Self::NotAStore,
                Some(SQLITE_CORRUPT) => Self::corrupt(error.message()),
                code => {
                    let is_sqlite = error.try_downcast_ref::<sqlx::sqlite::SqliteError>().is_some();
                    let sqlite_code = code.filter(|_| is_sqlite).and_then(|code| code.parse().ok());
                    Self::Other(Cause { message: error.message().into(), sqlite_code })
                }
            },
            other => Self::other(other),
        }
    }
}
