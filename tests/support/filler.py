"""Long replies for scripted models, which must not pass for a model that is stuck in a loop."""

import random

_KEPT = 70


def varied(text):
    """With the same length and the same start, and a fifth of the later words in capitals."""
    chance = random.Random(0)
    words = (word.upper() if chance.random() < 0.2 else word for word in text[_KEPT:].split(" "))
    return text[:_KEPT] + " ".join(words)
