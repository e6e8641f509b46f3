//! The Streamable HTTP transport.

pub(crate) mod admission;
mod batching;
mod cors;
pub(crate) mod endpoint;
mod header_checks;
pub(crate) mod listener;
#[cfg_attr(not(feature = "client"), path = "no_replicas.rs")]
mod replicas;
mod request_body;
mod respond;
mod response_body;
mod route;
mod send_timeout;
pub(crate) mod tls;
pub(crate) mod tower;
