//! The lists of servers that MCP clients keep.
//!
//! `file` finds the entries, `entry` reads each as its `dialect` means it, and `to_config` and `to_toml` turn
//! the result into a config.

mod command_line;
mod context;
mod dialect;
mod disabled;
mod entry;
mod fields;
mod file;
mod list;
mod private_values;
mod server;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod to_config;
mod to_toml;
mod variables;

pub(crate) use self::context::ListContext;
pub(crate) use self::list::{LOCAL_GROUP, LOCAL_USER, ServerList};
pub(crate) use self::private_values::NeededVariable;
