//! Ranking by meaning, with a local sentence-embedding model.

mod bert;
mod cache;
mod error;
mod hub;
mod meaning;
mod model;
mod passages;
mod vector;

pub use error::ModelError;
pub(crate) use meaning::Meaning;
pub use model::Model;
pub(crate) use passages::Passages;
