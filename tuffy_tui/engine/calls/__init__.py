"""Tool calls as text: how a model spells them, and how they are offered, constrained, read and replayed."""
