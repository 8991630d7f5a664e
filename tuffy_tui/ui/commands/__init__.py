"""The slash commands that need this screen, and the table of all of them."""
