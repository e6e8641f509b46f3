//! Finds the action that a request in everyday words asks for.
//!
//! This crate is a part of `mullion`, whose stable API is what it re-exports. The rest can change in any release.
//!
//! Each app has one immutable [`Index`]. A [`search`] runs over any number of them, each with the set of
//! documents that the caller may see, and gives the result it would give if no other document existed.
//!
//! ```
//! use mullion_search::{Document, FixedBitSet, Hit, Index, Query, search};
//!
//! let billing = Index::new([
//!     Document { app: "billing", name: "get_invoice", ..Document::default() },
//!     Document { app: "billing", name: "refund", description: "Return a payment", ..Document::default() },
//! ]);
//! let allowed = FixedBitSet::from_iter([0, 1]);
//!
//! let hits = search(&Query::new("give the customer their money back")?, &[(&billing, &allowed)], 5).hits;
//! assert_eq!(hits, [Hit { scope: 0, document: 1 }]);
//! # Ok::<(), mullion_search::QueryTooLong>(())
//! ```
//!
//! The `embeddings` feature adds `Model`, `Index::embed` and `Query::embed`, which rank by meaning as well.

mod document;
#[cfg(feature = "embeddings")]
mod embeddings;
mod english;
mod index;
mod lexical;
mod query;
mod rank;
mod scopes;
mod scores;
#[cfg(feature = "embeddings")]
mod semantic;
mod term;
mod topics;
mod words;

pub use document::Document;
#[cfg(feature = "embeddings")]
pub use embeddings::{Model, ModelError};
pub use fixedbitset::FixedBitSet;
pub use index::Index;
pub use query::{Query, QueryTooLong};
pub use rank::{Ranking, search};
pub use scopes::Hit;
pub use topics::topics;
