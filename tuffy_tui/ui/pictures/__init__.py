"""Showing pictures in the terminal."""
