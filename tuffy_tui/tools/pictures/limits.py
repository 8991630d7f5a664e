"""Size and time limits for reading a picture and for sending it to a model."""

LARGEST_FILE = 50_000_000
MOST_PIXELS = 64_000_000
SECONDS_TO_DECODE = 30
LARGEST_SENT = 1_000_000
