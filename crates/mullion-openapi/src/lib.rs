//! A Mullion provider that serves a REST API: each operation of its OpenAPI document is an action.
//!
//! ```
//! use mullion::App;
//! use mullion_openapi::{OpenApi, Source};
//! use mullion_upstream::Upstream;
//!
//! let server = Upstream::url("https://forge.example.com/api/v1").header("Authorization", "Bearer a-token");
//! let forge = OpenApi::new(Source::File("forge.yaml".into()), server);
//! let app = App::derived("forge".parse()?).provider(forge);
//! # Ok::<(), mullion::access::NameError>(())
//! ```
//!
//! From the bottom up: `document` reads the files, `schema` rewrites their schemas as JSON Schema, `operation` says
//! what each request is made of, `tools` defines the tools, and `request` and `response` translate a call.

mod document;
mod follow;
#[cfg(feature = "__fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod operation;
mod outline;
mod provider;
mod request;
mod response;
mod schema;
mod selection;
mod tools;

pub use self::document::{Credential, Place};
pub use self::follow::Source;
pub use self::outline::Outline;
pub use self::provider::OpenApi;
pub use self::selection::Selection;

/// The manual's Rust sample, so that `cargo test` compiles it.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/openapi.md")]
struct Manual;
