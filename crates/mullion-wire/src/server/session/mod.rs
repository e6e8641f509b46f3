//! Handshake-era sessions. What a request needs is sealed in the session id; the rest is local, and may be forgotten.

#[cfg(feature = "http")]
pub(crate) mod cache;
pub(crate) mod in_flight;
pub(crate) mod negotiated;
pub(crate) mod pending_questions;
pub(crate) mod state;
pub(crate) mod subscriptions;
