"""Tools from MCP servers. Only `client`, `pipes` and `results` import the SDK, which is slow to load."""
