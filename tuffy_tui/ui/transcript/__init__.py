"""The transcript: one Line API widget, and what it draws."""
