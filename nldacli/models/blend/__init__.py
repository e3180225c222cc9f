"""The default model: a committee of discriminant networks and of simpler parts."""
