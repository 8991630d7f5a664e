"""Reading, running and confining commands."""
