//! MCP over raw JSON: every revision, both transports, both ends.
