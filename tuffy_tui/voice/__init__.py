"""Speech, in and out."""
