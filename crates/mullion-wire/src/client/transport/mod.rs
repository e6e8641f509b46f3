//! The transports, and what the two over HTTP share.

mod body;
pub(crate) mod challenge;
mod cookies;
pub(crate) mod credentials;
pub(crate) mod events;
pub(crate) mod http_sse;
pub(crate) mod pipe;
pub(crate) mod probe;
mod status;
pub(crate) mod streamable;
pub(crate) mod target;
