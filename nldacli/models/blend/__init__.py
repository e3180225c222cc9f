"""The blend, the default model: discriminant networks and simpler parts, whose scores add up."""
