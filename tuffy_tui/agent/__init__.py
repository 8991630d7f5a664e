"""Sessions and their turns: the one door for the UI, the command line and programs."""
