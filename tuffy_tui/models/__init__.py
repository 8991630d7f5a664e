"""Which models exist, where they are, whether they fit, and how to get more."""
