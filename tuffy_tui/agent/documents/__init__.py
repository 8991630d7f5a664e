"""Answering from documents that are too long to send: passages, notes on the whole, and queries of tables."""
