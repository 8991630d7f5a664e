"""A chat's history: its tree of entries, its branches, and undoing what a turn did."""
