"""A model as a formula, and the ways to evaluate one on many altered rows."""
