"""Frozen types, errors, paths and small helpers that every other package shares."""
