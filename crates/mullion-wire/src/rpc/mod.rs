//! JSON-RPC: messages, errors and line framing. Nothing here is particular to MCP but a few error codes.

pub(crate) mod error;
pub(crate) mod lines;
pub(crate) mod message;
pub(crate) mod writer;
