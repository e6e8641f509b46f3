//! Mullion's exposition compiler: actions in, MCP tools and routes out.
