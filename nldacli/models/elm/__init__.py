"""Extreme learning machines: plain, optimally pruned (OP-ELM), and committees of pruned ones."""
