//! MCP over raw JSON: every revision, both transports, both ends.
//!
//! This crate alone knows that the protocol has two eras. Code above it sees one model, that of
//! revision 2026-07-28: a [`Request`] gets a [`Reply`], and a reply may ask for input and be
//! resumed. For a handshake-era peer, the server and the client translate.

#[allow(dead_code)]
mod headers;
#[allow(dead_code)]
mod lines;
#[allow(dead_code)]
mod members;
#[allow(dead_code)]
mod message;
#[allow(dead_code)]
mod meta;
mod structure;

mod error;
mod input;
mod json;
mod peer;
mod reply;
mod request;
mod revision;
mod service;

pub use error::RpcError;
pub use input::{Answer, Hold, InputRequest, InputRequired, Resume};
pub use json::{Json, Object, to_json};
pub use peer::{Capabilities, LogLevel, Notice, Peer};
pub use reply::{Reply, Task};
pub use request::{Method, Mirror, Reference, Request, TaskOperation};
pub use revision::Revision;
pub use service::{Change, Changes, Implementation, Interest, Introduction, List, Listing, Service};
