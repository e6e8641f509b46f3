//! The Streamable HTTP transport.

pub(crate) mod admission;
mod body;
pub(crate) mod endpoint;
mod header_checks;
pub(crate) mod listener;
#[cfg_attr(not(feature = "client"), path = "no_replicas.rs")]
mod replicas;
mod respond;
mod route;
pub(crate) mod tower;
