"""A front end: `tuffy serve`, which offers the local models through OpenAI's API."""
