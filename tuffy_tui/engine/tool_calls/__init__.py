"""Tool calls for local models: finding a model's call syntax, then listing, constraining, parsing and replaying."""
