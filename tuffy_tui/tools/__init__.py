"""The tools that a model can call, and the policy that permits each call."""
