"""One small protocol for talking to a model, and its adapters."""
