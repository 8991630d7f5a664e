"""Arguments, sub-commands and the headless runner."""
