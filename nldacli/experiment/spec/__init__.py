"""Parsing a spec, applying `--set` to it, and expanding its grids."""
