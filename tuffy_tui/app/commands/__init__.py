"""What the slash commands do, for any front end."""
