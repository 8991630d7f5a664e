"""Chats to and from files: Tuffy's own JSON, and the exports of other apps."""
