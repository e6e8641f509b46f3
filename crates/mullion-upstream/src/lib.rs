//! A Mullion provider that fronts an existing MCP server.
