"""CPU priority and thread settings for a process that runs a model."""

import os


def prepare_process() -> None:
    """Apply the settings. Call this before llama.cpp is imported."""
    if hasattr(os, "nice"):
        os.nice(2)  # When the model has every core, a key press still gets one at once.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The binding imports numpy, whose pool would sit unused.
