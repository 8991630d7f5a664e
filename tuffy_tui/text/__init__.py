"""Functions on plain text: decoding, formatting and searching."""
