"""Dictation and voice mode on the screen."""
