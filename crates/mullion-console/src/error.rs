//! The crate's public error.

/// Why a console, or a link to it, could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The store could not be opened, or its secret read.
    #[error(transparent)]
    Store(#[from] mullion::store::Error),
    /// The secret is too short.
    #[error(transparent)]
    WeakSecret(#[from] mullion_wire::WeakSecret),
    /// A value could not be sealed.
    #[error("could not seal a value for the console")]
    Seal,
}
