"""Facts and episodes that outlast a chat."""
