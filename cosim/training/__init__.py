"""Training of the learned agents and link policies."""
