"""What a model can do besides write."""
