"""Code for child processes, where a driver or a native library can print, stall or crash without harm."""
