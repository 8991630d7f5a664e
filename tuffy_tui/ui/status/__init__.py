"""Context, health and activity."""
