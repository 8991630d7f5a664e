"""Import and export of chats: Markdown, Tuffy's own JSON, and other apps' exports."""
