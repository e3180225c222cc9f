"""The Python interface: the estimators, the selector, `load` and `run`."""
