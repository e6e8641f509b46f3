//! One MCP endpoint for many apps, where each caller is shown exactly the tools it may use.

mod caller;
pub mod provider;

pub use caller::Caller;
