"""How large a picture can be, on its way in and on its way to a model."""

LARGEST_FILE = 50_000_000
MOST_PIXELS = 64_000_000
SECONDS_TO_DECODE = 30
LARGEST_SENT = 1_000_000
