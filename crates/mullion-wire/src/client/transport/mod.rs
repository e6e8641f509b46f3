//! The transports, and what the two over HTTP share.

pub(crate) mod credentials;
pub(crate) mod events;
pub(crate) mod http_sse;
pub(crate) mod pipe;
pub(crate) mod response;
pub(crate) mod streamable;
pub(crate) mod target;
