"""The sizes that the engine works with, and that an estimate of its memory has to know."""

BATCH = 512
SEQUENCES = 2
_FEWEST_CHECKPOINTS, _MOST_CHECKPOINTS = 2, 6
_CHECKPOINT_BYTES = 512_000_000


def checkpoints_kept(bytes_each: int) -> int:
    return min(max(_CHECKPOINT_BYTES // max(bytes_each, 1), _FEWEST_CHECKPOINTS), _MOST_CHECKPOINTS)
