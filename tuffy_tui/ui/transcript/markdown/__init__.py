"""Markdown to lines, a block at a time, so that a growing reply costs only its last block."""
