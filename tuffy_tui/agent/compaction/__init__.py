"""Shortening the context when it fills up."""
