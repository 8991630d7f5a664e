"""Turning rows as people write them into SQLite tables, and querying those. It runs only in the child process."""
