"""What the user attaches to a message: finding files, reading them, and running a command for its output."""
