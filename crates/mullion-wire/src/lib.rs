//! MCP over raw JSON: every revision, both transports, both ends.
//!
//! This crate is a part of `mullion`, whose stable API is what it re-exports. The rest can change in any release.
//!
//! This crate alone knows that the protocol has two eras. Code above it sees one model, that of
//! revision 2026-07-28: a [`Request`] gets a [`Reply`], and a reply may ask for input and be
//! resumed. For a handshake-era peer, the server and the client translate.
//!
//! From the bottom up: `json` reads JSON without rebuilding it, `rpc` is JSON-RPC, `protocol` is that model of MCP,
//! and `server` and `client` are the two ends.

// The private modules serve both ends and both transports, so a partial build leaves some of them unused.
#![cfg_attr(not(all(feature = "client", feature = "http")), allow(dead_code))]

#[doc(hidden)]
pub mod background;
mod boxed;
#[cfg(feature = "client")]
pub mod client;
mod concurrency;
mod json;
mod protocol;
mod rpc;
mod seal;
mod server;

pub use boxed::boxed_in_place;
pub use concurrency::Backlog;
pub use json::object::{Object, to_object};
pub use json::scan::{item_texts, member_texts, string_end};
pub use json::value::{Json, to_json, visible};
pub use protocol::capabilities::Capabilities;
pub use protocol::implementation::Implementation;
pub use protocol::input::{Answer, Hold, InputRequest, InputRequired, Resume};
pub use protocol::list::{Change, Changes, Interest, List, Listing};
pub use protocol::notice::{LogLevel, Notice};
pub use protocol::peer::Peer;
pub use protocol::reply::{Reply, Task};
pub use protocol::request::{Method, Mirror, Reference, Request, TaskOperation};
pub use protocol::revision::Revision;
pub use rpc::error::RpcError;
pub use seal::{Seal, WeakSecret};
#[cfg(feature = "__fuzzing")]
#[doc(hidden)]
pub use server::fuzzing;
#[cfg(feature = "http")]
pub use server::http::{
    admission::{Authenticate, HttpOptions, Refusal},
    listener::serve,
    tls::{ByteStream, Tls},
    tower::HttpService,
};
pub use server::limits::Limits;
pub use server::service::{Introduction, Service};
pub use server::state::{Server, ServerOptions};
