//! Cuts a tool's result to a number of tokens, and pages, selects and searches in the rest.
//!
//! This crate is a part of `mullion`, whose stable API is what it re-exports. The rest can change in any release.
//!
//! All of it is pure: where a text is kept, and for whom, is its user's business.
//!
//! ```
//! use mullion_results::{Query, cut, read};
//! use mullion_wire::{to_json, to_object};
//! use serde_json::json;
//!
//! let items: Vec<_> = (0..500).map(|id| json!({ "id": id, "is_open": id == 7 })).collect();
//! let result = to_object(&json!({ "content": [{ "type": "text", "text": to_json(&items).get() }] }));
//! let cut = cut(&result, 1000, "r1").expect("it is over the limit");
//!
//! let query = Query { path: Some("$[?@.is_open == true].id".into()), ..Query::default() };
//! assert!(read(&cut.kept[0], &query, 1000)?.to_string().contains(r#""text":"[7]""#));
//! # Ok::<(), mullion_results::QueryError>(())
//! ```

mod content;
mod cut;
mod document;
mod find;
mod json;
mod outline;
mod pieces;
mod read;
mod reply;
mod select;
mod tokens;

pub use cut::{Cut, MIN_LIMIT, cut};
pub use document::Document;
pub use read::{Query, QueryError, read};
