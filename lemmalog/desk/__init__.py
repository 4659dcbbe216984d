"""The operations as text in and lines out, for the commands and the MCP server alike."""
