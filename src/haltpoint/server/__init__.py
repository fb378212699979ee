"""MCP: the only layer that knows the protocol and its SDK."""
