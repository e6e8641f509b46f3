//! The model of MCP that both ends share. It has one shape for every revision.

pub(crate) mod capabilities;
pub(crate) mod client_name;
pub(crate) mod headers;
pub(crate) mod implementation;
pub(crate) mod input;
pub(crate) mod list;
pub(crate) mod meta;
pub(crate) mod notice;
pub(crate) mod peer;
pub(crate) mod reply;
pub(crate) mod request;
pub(crate) mod revision;
