"""A signature: a given number of inputs, chosen to predict together."""
