"""Choosing and getting models."""
