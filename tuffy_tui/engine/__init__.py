"""The llama.cpp child process, its client, the service that shares it, and the model lock."""
