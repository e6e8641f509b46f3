//! The server end, in front of a small fake service.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod envelope;
mod fake;
mod handshake;
mod harness;
mod load;
mod replicas;
mod schema;
mod stateless;
mod stdio;
mod tasks;
mod transport;
