"""The parts of the score tests, which ask whether an input explains what a model without it gets wrong."""
