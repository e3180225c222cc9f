"""The built-in data sets: bundled, generated or downloaded."""
