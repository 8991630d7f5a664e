"""Saved sessions, in one SQLite file."""
