"""Parsing, running and sandboxing shell commands."""
