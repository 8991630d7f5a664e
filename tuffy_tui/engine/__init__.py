"""The llama.cpp child process, its client and the model lock."""
