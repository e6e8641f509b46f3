//! Why an endpoint does not start or stops serving.

use std::fmt;

use crate::RegistryError;

/// Why an endpoint did not start, or stopped serving.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A registry cannot be served as it is declared.
    #[error(transparent)]
    Registry(#[from] RegistryError),
    /// The store could not be read.
    #[cfg(feature = "store")]
    #[error(transparent)]
    Store(#[from] mullion_store::Error),
    /// The secret in the server's options is too short.
    #[error(transparent)]
    WeakSecret(#[from] mullion_wire::WeakSecret),
    /// A socket or a pipe failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<std::convert::Infallible> for Error {
    fn from(never: std::convert::Infallible) -> Self {
        match never {}
    }
}

/// As `Display`, since `main` prints this form.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
