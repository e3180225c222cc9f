"""The functions that a network minimises, and their derivatives."""
