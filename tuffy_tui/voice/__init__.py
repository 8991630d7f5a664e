"""Dictation and reading aloud."""
