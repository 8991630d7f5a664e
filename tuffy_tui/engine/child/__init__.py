"""The code that runs in the engine process. Nothing else imports llama.cpp."""
