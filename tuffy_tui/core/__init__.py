"""Frozen types, errors, settings and paths: what every other package shares."""
