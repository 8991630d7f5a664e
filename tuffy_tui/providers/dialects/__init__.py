"""The five remote protocols. Each turns a request into JSON, and a stream of JSON into a reply."""
