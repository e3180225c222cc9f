"""The kinds of outcome, one file each: how a target is encoded and fitted, and what a model's scores mean."""
