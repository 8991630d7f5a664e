"""Browsing saved chats."""
