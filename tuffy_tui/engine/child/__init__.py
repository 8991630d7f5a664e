"""Runs in the engine process alone: the only code that imports llama.cpp."""
