"""Reading the documents that people have, indexing them, and finding passages in them."""
