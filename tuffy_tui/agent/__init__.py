"""The agent: one chat's turns, with their tools, compaction and memory."""
