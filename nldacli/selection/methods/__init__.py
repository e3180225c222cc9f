"""The tests of inputs: one file each, and the table that lists them."""
