"""From a saved branch to a request: repair, budget and compaction."""
