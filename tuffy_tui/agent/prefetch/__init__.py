"""Preparing a local model's cache while the user types."""
