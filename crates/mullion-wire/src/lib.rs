//! MCP over raw JSON: every revision, both transports, both ends.
//!
//! This crate is a part of `mullion`, whose stable API is what it re-exports. The rest can change in any release.
//!
//! This crate alone knows that the protocol has two eras. Code above it sees one model, that of
//! revision 2026-07-28: a [`Request`] gets a [`Reply`], and a reply may ask for input and be
//! resumed. For a handshake-era peer, the server and the client translate.

// The private modules serve both ends and both transports, so a partial build leaves some of them unused.
#![cfg_attr(not(all(feature = "client", feature = "http")), allow(dead_code))]

#[cfg(feature = "client")]
pub mod client;

mod error;
mod headers;
mod input;
mod json;
mod lines;
mod members;
mod message;
mod meta;
mod outlet;
mod peer;
mod reply;
mod request;
mod revision;
mod seal;
mod server;
mod service;
mod structure;

pub use error::RpcError;
pub use input::{Answer, Hold, InputRequest, InputRequired, Resume};
pub use json::{Json, Object, to_json, visible};
pub use peer::{Capabilities, LogLevel, Notice, Peer};
pub use reply::{Reply, Task};
pub use request::{Method, Mirror, Reference, Request, TaskOperation};
pub use revision::Revision;
pub use seal::Seal;
#[cfg(feature = "__fuzzing")]
#[doc(hidden)]
pub use server::fuzzing;
#[cfg(feature = "http")]
pub use server::http::{Authenticate, HttpOptions, HttpService, Refusal, serve};
pub use server::{Limits, Server, ServerOptions};
pub use service::{Change, Changes, Implementation, Interest, Introduction, List, Listing, Service};
