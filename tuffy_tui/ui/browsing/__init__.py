"""What the browsers of chats and of memory share."""
