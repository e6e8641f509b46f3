//! The state of one connection, and what the server's messages do to it.

mod anonymous_errors;
pub(crate) mod elicitations;
pub(crate) mod inbound;
mod large_response;
mod output;
pub(crate) mod pending;
pub(crate) mod state;
pub(crate) mod watchers;
