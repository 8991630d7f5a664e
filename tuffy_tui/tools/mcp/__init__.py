"""Tools from MCP servers. Only `client`, `stdio` and `results` import the SDK, which is slow to load."""
