"""How long a recording waits, and lasts."""

SECONDS_TO_BEGIN = 8
LONGEST_SECONDS = 300
