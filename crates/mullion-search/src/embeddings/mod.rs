//! Turns texts into vectors with a local sentence-embedding model.

mod bert;
mod cache;
mod error;
mod hub;
mod model;
mod passages;
mod vector;
mod weights;

pub use error::ModelError;
pub(crate) use model::Fingerprint;
pub use model::Model;
pub(crate) use passages::Passages;
pub(crate) use vector::Vector;
