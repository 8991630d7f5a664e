"""Measurements of the real app in a real pty. See docs/performance.md."""
