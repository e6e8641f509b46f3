//! The state of one connection, and what the server's messages do to it.

mod anonymous_errors;
pub(crate) mod elicitations;
pub(crate) mod inbound;
mod output;
pub(crate) mod pending;
mod response;
pub(crate) mod state;
pub(crate) mod watchers;
