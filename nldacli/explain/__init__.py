"""What a fitted model has learnt, why it answers a row as it does, and its graph for use without Python."""
