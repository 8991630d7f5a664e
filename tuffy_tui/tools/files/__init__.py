"""Reading, changing and finding files."""
