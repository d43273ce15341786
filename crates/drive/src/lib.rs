//! The MCP client and the argument writer.
