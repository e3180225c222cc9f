"""What the tests on a single network work with: its encoded inputs, its units and its weights."""
