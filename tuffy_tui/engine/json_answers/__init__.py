"""Grammars that hold an answer to a JSON Schema."""
