"""Long-term memory and recall, as one chat uses them."""
