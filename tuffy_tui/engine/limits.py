"""Sizes that both the engine and the estimate of its memory use."""

BATCH, SMALLEST_BATCH = 512, 32
SEQUENCES = 2
LONGEST_DRAFT = 31
EMBEDDING_BYTES = 128_000_000
_FEWEST_CHECKPOINTS, _MOST_CHECKPOINTS = 2, 6
_CHECKPOINT_BYTES = 512_000_000


def picture_tokens(window: int, *, on_gpu: bool) -> int:
    """The most tokens that one image should take. The time to encode it grows faster than its tokens do."""
    return min(window // 4, 4096 if on_gpu else 1024)


def checkpoints_kept(bytes_each: int) -> int:
    return min(max(_CHECKPOINT_BYTES // max(bytes_each, 1), _FEWEST_CHECKPOINTS), _MOST_CHECKPOINTS)
