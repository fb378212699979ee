"""The MCP clients, and edits to their configuration that leave the rest of it as it was."""
