"""A reader for each format. They run only in the child process."""
