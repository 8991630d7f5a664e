"""The application without a screen. The terminal UI, the command line and the Python API all drive it."""
