"""Talking to the chat's model: loading it, building a request, and streaming the reply."""
