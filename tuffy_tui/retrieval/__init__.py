"""The one retriever, by words and by meaning, which documents, memory and a chat's own past share."""
