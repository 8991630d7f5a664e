"""How a process that runs a model shares the machine."""

import os


def prepare_process() -> None:
    """Call it before llama.cpp is imported."""
    if hasattr(os, "nice"):
        os.nice(2)  # When the model has every core, a key press still gets one at once.
    # By default a thread spins long for one that has lost its core, and a busy machine writes many times slower.
    # At 1,000 spins they fall asleep between steps, which costs an idle machine a tenth of its speed.
    os.environ.setdefault("GOMP_SPINCOUNT", "20000")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The binding imports numpy, whose pool would sit unused.
