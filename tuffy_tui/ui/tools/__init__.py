"""Tools on the screen: approvals, switches and changed files."""
